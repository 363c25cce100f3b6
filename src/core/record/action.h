/* What the core wants done. Adapters take actions with core_next_action() and carry them out in
 * order. An action for a link that has closed meanwhile is dropped. */
#ifndef CORE_RECORD_ACTION_H
#define CORE_RECORD_ACTION_H
#include "core/record/record.h"

/* Each type has the member of `struct action` with the same name. */
enum action_type {
    /* To the agent on `link`. Its answers come back through core/link.h. */
    ACTION_CONFIGURE,
    ACTION_PROBE,  /* Gather facts. A newer request for the same check replaces an older one. */
    ACTION_FORGET, /* The check no longer applies: stop watching for it. */
    ACTION_FIX,
    ACTION_ASK_FIX, /* Ask how a fix went, without starting it. */
    ACTION_LEASE,   /* Renew a step's lease, or have the agent keep the step. */
    ACTION_CLOSE,   /* Tell the agent why, then close the link. */

    /* For the controller to do itself. The answers come back through core/outbound.h. */
    ACTION_OUTBOUND_PROBE, /* As ACTION_PROBE, for a check that runs from the controller. */
    ACTION_POLL,           /* Ask a polled subcloud whether it is alive. */
    ACTION_POLLED_FIX,     /* Fix a polled subcloud through its API. */
    ACTION_POLLED_ABORT,   /* Call such a fix off. The fix answers; this action needs no answer. */
    ACTION_RECOVER,        /* Run a group's `on_failure` command for a failed host. */

    /* To the store, which has at most one of these at a time. */
    ACTION_COMMIT,        /* Answer with writer_committed(). */
    ACTION_READ_REVISION, /* Read REVISION_KEY; answer with writer_revision_read(). No member. */

    ACTION_LOG,
    ACTION_ALARM,
};

/* How the last try to reach a target went. Those that fail must not crowd out the others. */
enum last_try { LAST_TRY_ANSWERED, LAST_TRY_NONE, LAST_TRY_FAILED };
#define LAST_TRY_COUNT 3

/* Which part of a fix to do. After the last two, the check is not expected to be in sync. */
enum fix_mode {
    FIX_MODE_WHOLE,
    FIX_MODE_PRESTAGE, /* Only fetch what the fix will need. */
    FIX_MODE_FINALIZE, /* Only close a fix that a polled subcloud has kept open. */
};

/* What to look at for one audit. */
struct probe_order {
    char *check;
    char *kind;       /* The check's `probe_name`. */
    json_t *input;    /* NULL to repeat a standing probe, whose input the agent has. */
    uint64_t request; /* The answer repeats it. */
    int64_t timeout_ms;
    int64_t interval_ms; /* At which the probe may stand (audit/standing.h), or 0. */
    uint64_t known_hash; /* json_hash() of the facts that the core has, or 0. */
};

/* A fix for an agent to run. A check's own `fix`, one of its phases, and a hook have the kind
 * "command" and the input {run}. Two kinds belong to no check: "reboot" with {if_needed}, and
 * "undo" with {step}. */
struct fix_order {
    char *id;
    char *check;
    char *kind;
    json_t *input;
    int64_t timeout_ms;
    /* What the agent needs to undo it, or NULL: {id, lease_ms, undo, after, hook, reboot_later}.
     * docs/internals/protocol.md has the meanings. */
    json_t *step;
};

/* What is needed to start a fix through a subcloud's API, or to find out how far it has come. */
struct polled_fix_order {
    char *id;
    char *subcloud;
    const char *kind;
    json_t *spec, *facts; /* Of the audit that calls for the fix. Either may be NULL. */
    json_t *options;      /* See spec/starlingx.h. */
    enum fix_mode mode;
    bool resumed; /* The fix was ordered before a restart of ours, and must not start anew. */
    bool aborted; /* The rollout has been aborted, so the fix is to be called off. */
    int64_t timeout_ms;
    int64_t audit_timeout_ms, retry_max_ms; /* The check's. */
};

/* An action owns each of its strings and JSON values that is not const. */
struct action {
    enum action_type type;
    uint64_t link; /* 0 unless it is for an agent. */
    union {
        struct {
            json_t *settings; /* period_ms, link_timeout_ms, and any networks and download_rate. */
        } configure;
        struct probe_order probe;
        struct {
            char *check;
        } forget;
        struct fix_order fix;
        struct {
            char *id;
        } ask_fix;
        struct {
            char *step;
            bool keep;
        } lease;
        struct {
            char *why;
        } close;
        struct {
            char *subcloud;
            struct probe_order probe;
            bool through_api; /* Else it is an ordinary probe over the network. */
            enum last_try last_try;
        } outbound_probe;
        struct {
            char *subcloud;
            uint64_t request;
            int64_t timeout_ms;
            enum last_try last_try;
        } poll;
        struct polled_fix_order polled_fix;
        struct {
            char *subcloud, *id;
        } polled_abort;
        struct {
            char *entity; /* The answer repeats it. */
            char *subcloud, *host;
            json_t *argv;
        } recover;
        struct {
            const struct batch *batch; /* Unchanged until the commit is answered. */
        } commit;
        struct {
            char *text;
            bool warning;
        } log;
        struct {
            json_t *json; /* alarm_json() */
            bool active;  /* False if the alarm is withdrawn. */
        } alarm;
    };
};

void action_fini(struct action *action);

/* Copy an order, for an adapter that still works on it after action_fini(). */
struct polled_fix_order polled_fix_order_copy(const struct polled_fix_order *order);
void polled_fix_order_fini(struct polled_fix_order *order);

/* A first-in, first-out ring. Each call into the core adds a bounded number of actions. */
struct actions {
    struct action *ring;
    size_t first, count, capacity;
};

/* Ownership of an action passes to the queue, and from there to whoever pops it. */
void actions_push(struct actions *actions, struct action action);
bool actions_pop(struct actions *actions, struct action *action);
void actions_fini(struct actions *actions);
#endif
