/* An audit is one check on one target: its facts, its schedule and the status derived from them.
 * Rule 0 is in status.c, rules 1 and 2 in audit.c. */
#ifndef CORE_AUDIT_H
#define CORE_AUDIT_H
#include "base/timers.h"
#include "core/backlog.h"
#include "core/binding.h"

struct core;
struct check;
struct host;
struct probe_result;
struct rollup;
struct subcloud;

/* A rejected credential is not tried again soon: that is how accounts get locked. */
#define FAILURE_DENIED "denied"
#define DENIED_RETRY_MS HOUR_MS

/* What a probe saw. */
struct facts {
    json_t *value; /* From the pool; or NULL if nothing was ever seen. */
    uint64_t hash;
    uint32_t bytes, values; /* Of `value`, if it is an agent's. */
    uint64_t input_hash;    /* What the probe was told to look at. */
    uint64_t request;       /* 0 if loaded from the store: only last known. */
    int64_t received_ms;
    int64_t received_wall_ms;
};

/* The run of failed tries since the last good one. */
struct failure {
    uint64_t count;
    char *class; /* One word, for folding: "timeout", "unsupported", "failed"... */
    char *text;
    int64_t since_wall_ms;
};

/* The run of failed fixes since it was last in sync, for a kind whose fix is retried. */
struct failed_fixes {
    uint64_t count;
    int64_t retry_ms;
    char *last; /* Why. */
};

struct audit {
    const char *name; /* The check's. */
    struct check *check;
    struct subcloud *subcloud;
    struct host *host; /* NULL if it runs from the controller. */
    struct binding *binding;

    struct facts facts;
    struct failure failure;
    char *failing;            /* The error, from several failed tries in a row until a good one. */
    uint64_t doubted_through; /* Facts from requests up to this one cannot show in-sync. */

    struct {
        uint64_t request; /* 0 if none is out. */
        int64_t asked_ms; /* Of the latest request, even once it has ended. */
        bool excused;     /* Its deadline was put off once, for a stall of ours. */
        bool again;       /* Another was asked for meanwhile. */
    } pending;
    uint64_t answered; /* The last request that ended, well or badly. */
    int64_t due_ms;    /* Of the next request, or of the pending one's deadline; or NEVER. */

    int64_t status_holds_until_ms; /* When time alone changes it; or NEVER. */
    enum status status;
    bool urgent;     /* Out of sync, and what it checks is down. */
    bool routine;    /* Out of sync for now, as planned: it raises no alarm and degrades nothing. */
    bool held;       /* It has not matched since a restore, so it is not fixed automatically. */
    bool beyond_fix; /* See struct verdict. */
    struct failed_fixes *failed_fixes; /* Or NULL. */
    bool undated;                      /* See CAUSE_CLOCK. */
    enum status conclusive;            /* The last status that was not unknown, if any. */
    enum expiry expiry;                /* As of that status; but see check_kind.expires_offline. */
    int64_t expires_wall_ms;           /* Of the last known verdict; 0 if that has no date. */
    struct timer timer;
    struct unsaved unsaved;
};

/* Why the status is what it is: the first of these that holds. */
enum cause {
    CAUSE_UNMANAGED,
    CAUSE_UNBOUND, /* The spec cannot be expanded for this target. */
    CAUSE_NOT_JOINED,
    CAUSE_OFFLINE,
    CAUSE_PROBE_FAILED,
    CAUSE_NEVER_AUDITED,
    CAUSE_OTHER_INPUT, /* The facts are about another path or command. */
    CAUSE_RESTORED,    /* The facts are from before the controller started. */
    CAUSE_STALE,
    CAUSE_CLOCK,       /* The verdict depends on the date, and our clock is not trusted. */
    CAUSE_UNCONFIRMED, /* They match, but were asked for before the last change or reconnect. */
    CAUSE_JUDGED,
};
extern const char *const cause_names[]; /* "unmanaged", "not-joined"... */

struct explanation {
    enum status status;
    enum cause cause;
    char reason[768];
    /* The stored facts against the present spec, even when they are too old to count: the last
     * known status, and what was expected and seen. Unknown and empty if none bear on it. */
    struct verdict last_known;
    int64_t observed_wall_ms; /* 0 if never. */
    int64_t next_try_wall_ms; /* 0 while one is pending or none can be made. */
};

void audit_explain(const struct audit *audit, struct instant now, struct explanation *out);

/* The audit that gives a subcloud's check its status: the first, by host, with the same one. */
const struct audit *rollup_witness(const struct subcloud *subcloud, const struct rollup *rollup);

/* Audit as soon as possible, or once more after the pending one. Returns a ticket. */
uint64_t audit_request(struct core *core, struct audit *audit, struct instant now);

/* The answer to an ACTION_PROBE that had no link. */
void audit_polled(struct core *core, const char *subcloud, const struct probe_result *result,
                  struct instant now);

enum probe_stage { PROBE_QUEUED, PROBE_STARTED };

/* Such a probe may have to wait its turn. That is no fault of the target, so it has no deadline
 * while it is queued, and a whole one from its start. Returns whether it is still wanted. */
bool audit_probe_moved(struct core *core, const char *subcloud, const char *check, uint64_t request,
                       enum probe_stage stage, struct instant now);

/* Whether it can be audited at all now: managed, bound and reachable. */
bool audit_is_possible(const struct audit *audit);

/* Whether a request made after `ticket` was given has ended. */
static inline bool audit_is_answered(const struct audit *audit, uint64_t ticket)
{
    return audit->answered > ticket;
}

/* For the rest of the core. The first two take over the reference to `binding`. */

struct audit *audit_new(struct core *core, struct check *check, struct subcloud *subcloud,
                        struct host *host, struct binding *binding);
void audit_rebind(struct core *core, struct audit *audit, struct binding *binding);
void audit_load(struct core *core, struct audit *audit, json_t *record);
void audit_take_result(struct core *core, struct audit *audit, const struct probe_result *result);

/* What it looks at or for may have changed: only a new request can show in-sync. */
void audit_doubt(struct core *core, struct audit *audit);

/* Work out the status again, and what follows from it. */
void audit_refresh(struct core *core, struct audit *audit);

/* The wall clock has been set, or has gained or lost our trust. */
void audit_follow_clock(struct core *core, struct audit *audit);

/* Its target came or went: doubt it, and also drop the pending request and the backoff. */
void audit_restart(struct core *core, struct audit *audit);

/* The check no longer applies to a target that stays. Call audit_free() next. */
void audit_forget(struct core *core, const struct audit *audit);
void audit_free(struct core *core, struct audit *audit);
#endif
