/* An agent's credentials: its key, its certificate and the roots that it trusts, as kept in its
 * state folder. Each file is replaced whole, and only these names are read, so a crash leaves the
 * last complete state:
 *   key.pem        saved before the join, so that a repeated join shows the same key
 *   identity.json  subcloud, host, addresses, certificate, ca, dropped_roots
 *   epoch          the highest that the controller has shown
 * Only a new key is written here. All else is left to state_writer.h. */
#ifndef LINK_STATE_CREDENTIALS_H
#define LINK_STATE_CREDENTIALS_H
#include <sys/types.h>

#include "base/json.h"
#include "link/state/state_file.h"
#include "link/wire/token.h"
#include "sys/pki.h"

/* file_replace(), or a stand-in for it. */
typedef int file_saver(const char *path, const void *data, size_t length, mode_t mode,
                       struct error *err);

struct credentials {
    char *folder;
    file_saver *save;
    EVP_PKEY *key;

    /* These members are NULL or zero until the agent has joined. */
    json_t *document; /* All of identity.json. */
    X509 *certificate;
    char *subcloud, *host; /* A renewal leaves these two where they are. */
    json_t *addresses;
    json_t *roots;           /* Fingerprints of the roots in `ca`. The first one signs. */
    json_t *dropped_roots;   /* The latest roots that it ceased to trust. May be NULL. */
    bool has_current_signer; /* The certificate is from the first of `roots`. */
    char *unsaved;           /* Why the last renewal is only in memory, or NULL. */
    bool is_saving;          /* It is not yet known whether the last renewal can be saved. */
    int64_t epoch;
};

/* Load what the folder holds; the caller has locked it. With `may_join`, what is missing or
 * damaged is left for a join to replace, and there is a saved key on return. */
struct credentials *credentials_open(const char *folder, bool may_join, file_saver *save,
                                     struct error *err);
void credentials_free(struct credentials *credentials); /* Accepts NULL. */

/* Take up the controller's "joined" message. On failure nothing changes. */
int credentials_adopt(struct credentials *credentials, const json_t *joined,
                      const struct token *token, struct error *err);

/* Go back to before the join, as when it cannot be saved. */
void credentials_forget_join(struct credentials *credentials);

/* Take up a "renew" message. On failure nothing changes. `token`
 * is the one that the agent was started with, or NULL. */
int credentials_renew(struct credentials *credentials, const json_t *renew,
                      const struct token *token, struct error *err);

/* What the key's, the epoch's or the identity's file should hold. The caller frees it. */
char *credentials_file_text(const struct credentials *credentials, enum state_file file);

/* The set of files to write again. It has the key if a start could not use the folder. Files that
 * somebody has edited are left out, as long as they are whole. */
unsigned credentials_find_lost(const struct credentials *credentials);

/* A new list of the fingerprints of the roots to trust: the agent's own, and that of `token` unless
 * the agent has dropped it. `token` may be NULL. */
json_t *credentials_trusted_roots(const struct credentials *credentials, const struct token *token);
#endif
