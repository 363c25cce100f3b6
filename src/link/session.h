/* The dialling end of the agent link, for muster-agent and for each agent of muster-swarm. It joins
 * if need be, greets, pulses, notices a dead link, and redials for ever. */
#ifndef LINK_SESSION_H
#define LINK_SESSION_H
#include "link/state/credentials.h"
#include "link/transport/dial.h"
#include "link/wire/fix.h"
#include "link/wire/frame.h"
#include "link/wire/token.h"

struct session_probe {
    uint64_t request;
    const char *check;
    const char *kind;
    json_t *input;
    int64_t timeout_ms;
};

/* These borrow their arguments. They may answer probes, but must not free the session. */
struct session_handlers {
    void (*online)(void *context);
    void (*offline)(void *context); /* Every probe is now void. */

    /* Answer once, unless the check is forgotten or asked for again first. */
    void (*probe)(void *context, const struct session_probe *probe);
    void (*forget)(void *context, const char *check);

    /* Answer each when the fix is over. */
    void (*fix)(void *context, const struct fix_request *request);
    void (*ask_fix)(void *context, const char *id);

    /* Optional: the two answers to session_fetch(). `again`: the cause will pass. */
    void (*chunk)(void *context, const struct chunk *chunk);
    void (*fetch_refused)(void *context, const char *sha256, const char *why, bool again);

    /* Optional: the answer to session_sign(), an object with "certificate" or "error". */
    void (*signed_for)(void *context, const char *fix_id, const json_t *answer);

    /* The join was refused for good, and the session has stopped. */
    void (*refused)(void *context, const struct error *why);

    /* A line for the log. Only changes are reported. */
    void (*report)(void *context, bool warning, const char *text);
};

/* All borrowed for the session's lifetime. */
struct session_config {
    struct dialer *dialer;
    struct credentials *credentials;

    /* Once the credentials has joined, the token may be NULL and only offers one more root to
     * trust, and the names are not read. `subcloud` may be NULL. */
    const struct token *token;
    const char *subcloud, *host;

    const char *boot_id;
    bool read_only;

    const struct session_handlers *handlers;
    void *context;
};

struct session *session_new(const struct session_config *config);
void session_free(struct session *session); /* Accepts NULL. Calls no handler. */

/* An answer to anything but a check's latest request on the present link is dropped. */
void session_answer(struct session *session, const char *check, uint64_t request, json_t *facts);
void session_answer_error(struct session *session, const char *check, uint64_t request,
                          const char *error_class, const char *error);

/* Something that the check looks at has changed. */
void session_notice_change(struct session *session, const char *check);

/* All are dropped while offline. The controller asks for an answer again; repeat the others. */
void session_answer_fix(struct session *session, const struct fix_answer *answer);
void session_fetch(struct session *session, const struct fetch_request *request);
void session_sign(struct session *session, const char *fix_id, const char *csr);

/* Write the credentials and the controllers' addresses again, if their files have been lost. */
int session_restore_files(struct session *session, struct error *err);

/* Why the next start would find no credentials, or NULL. It fails the check of the certificate. */
void session_set_state_problem(struct session *session, const char *problem);

int64_t session_download_rate(const struct session *session); /* Bytes a second; 0: no limit. */
#endif
