/* What the core wants done. Adapters take actions with core_next_action() and carry them out in
 * order. One for a link that has closed meanwhile is dropped. */
#ifndef CORE_ACTION_H
#define CORE_ACTION_H
#include "core/record.h"

enum action_type {
    /* To the agent on `link`. */
    ACTION_CONFIGURE, /* `body`: period_ms between pulses, link_timeout_ms before it redials,
                       * and `networks` and download_rate if the group has them. */
    ACTION_PROBE, /* Gather facts for the check `name`; `body` is the probe's input. If `link` is 0,
                   * do so here for the subcloud `text`, and answer with audit_polled(). A newer
                   * request for the same pair replaces an older one. */
    ACTION_FORGET, /* The check `name` no longer applies: stop watching for it. */
    ACTION_FIX,    /* Run a fix for the check `name`. `body`: id, kind, input, timeout_ms. A check's
                    * `fix` or phase has the kind "command" and the input {run}. */
    ACTION_ASK_FIX, /* Ask how the fix with the id `text` went, without starting it. */
    ACTION_CLOSE,   /* Tell it `text`, then close. */

    /* For a polled subcloud (poll.h), named by `text`. So are ACTION_PROBE, ACTION_FIX and
     * ACTION_ASK_FIX when `link` is 0 and `body` has `site`. Those two then both have the body id,
     * kind, spec, facts, prestage, finalize, abort, options (site_options.h), timeout_ms, the
     * check's audit_timeout_ms and retry_max_ms, and site;
     * answer with rollouts_site_result(). An ACTION_ASK_FIX with only id and abort tells a fix that
     * is under way of an abort, and needs no answer of its own. */
    ACTION_POLL, /* Ask whether it is alive; answer with poll_answered(). Uses `probe`. */

    /* To the store, which has at most one of these at a time. */
    ACTION_COMMIT,        /* Store `batch`; answer with writer_committed(). */
    ACTION_READ_REVISION, /* Read REVISION_KEY; answer with writer_revision_read(). */

    ACTION_LOG,     /* `text`, as a warning if `warning`. */
    ACTION_ALARM,   /* `body` (alarm_json()) became `active`, or ceased to be. */
    ACTION_RECOVER, /* Run body.argv for body.subcloud and body.host; `name` is the entity for
                     * recovery_finished(). */
};

struct action {
    enum action_type type;
    uint64_t link;
    char *name;
    char *text;
    json_t *body;
    union {
        struct {
            const char *kind;
            uint64_t request;
            int64_t timeout_ms;
            bool suspect;        /* Its last try failed, so it must not crowd out the others. */
            bool untried;        /* Nothing is known yet of how it answers. */
            uint64_t known_hash; /* json_hash() of the facts that the core has, or 0. */
        } probe;
        const struct batch *batch; /* The core's, and unchanged until it is answered. */
        bool warning;
        bool active;
    };
};

/* A first-in, first-out ring. Each call into the core adds a bounded number. */
struct actions {
    struct action *ring;
    size_t first, count, capacity;
};

/* The queue, and then whoever takes the action, owns `name`, `text` and `body`. */
void actions_push(struct actions *actions, struct action action);
bool actions_pop(struct actions *actions, struct action *action);
void actions_fini(struct actions *actions);

void action_fini(struct action *action);
#endif
