/* What the owner of a session gives it: the agent's names and credentials, and the handlers through
 * which the controller's requests reach the owner. */
#ifndef LINK_CONVERSATION_SESSION_CONFIG_H
#define LINK_CONVERSATION_SESSION_CONFIG_H
#include "link/conversation/probe_requests.h"
#include "link/state/credentials.h"
#include "link/transport/dial.h"
#include "link/wire/fix.h"
#include "link/wire/frame.h"
#include "link/wire/lease.h"
#include "link/wire/token.h"

/* Handlers borrow their arguments. They may answer probes, but must not free the session. */
struct session_handlers {
    void (*online)(void *context);
    void (*offline)(void *context); /* Every probe is now void. */

    /* Answer each probe once, unless the check is forgotten or asked for again first. One that
     * stands (probe_requests.h) comes again after its answer, with the same `request`. */
    void (*probe)(void *context, const struct session_probe *probe);
    void (*forget)(void *context, const char *check);

    /* Answer both with session_answer_fix(), when the fix is over. */
    void (*fix)(void *context, const struct fix_request *request);
    void (*ask_fix)(void *context, const char *id);

    /* Optional, but both or neither: with them the agent says that it can undo. Answer `lease` with
     * session_answer_lease(). `reached` is the success of session_dial_aside(). */
    void (*lease)(void *context, const struct lease_request *request);
    void (*reached)(void *context);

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

/* Every member is borrowed for the session's lifetime. */
struct session_config {
    struct dialer *dialer;
    struct credentials *credentials;

    /* One thread, for writing the state folder. Free it just before the session. It may be NULL if
     * the credentials' `save` does not wait for the disk. */
    struct pool *disk;

    /* Once the agent has joined, the token may be NULL and only offers one more root to
     * trust, and the names are not read. `subcloud` may be NULL. */
    const struct token *token;
    const char *subcloud, *host;

    const char *boot_id;
    bool read_only;

    const struct session_handlers *handlers;
    void *context;
};

/* Give the `report` handler a line for the log. */
void session_report(const struct session_config *config, bool warning, const char *format, ...)
    PRINTF_LIKE(3, 4);
#endif
