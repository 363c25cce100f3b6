/* The check of the agent's own certificate. The session answers its probes itself, since the facts
 * are those of the credentials in memory. */
#ifndef LINK_CONVERSATION_OWN_CERTIFICATE_H
#define LINK_CONVERSATION_OWN_CERTIFICATE_H
#include "link/state/credentials.h"

#define OWN_CERTIFICATE_KIND "dc-cert"

struct own_certificate {
    json_t *checks;      /* The set of checks that have probed it on the present connection. */
    char *state_problem; /* Why the agent's next start would find no credentials, or NULL. */
};

void own_certificate_init(struct own_certificate *own);
void own_certificate_fini(struct own_certificate *own);

/* New facts for a probe of `check`, which is told of changes from now on until it is forgotten. */
json_t *own_certificate_probe(struct own_certificate *own, const struct credentials *credentials,
                              const char *check);
void own_certificate_forget(struct own_certificate *own, const char *check);
void own_certificate_forget_all(struct own_certificate *own);

/* `problem` may be NULL. Returns whether it differs from the last. */
bool own_certificate_set_problem(struct own_certificate *own, const char *problem);
#endif
