/* An audit is one check on one target: its facts, its schedule, and the status that is derived
 * from them. The room audit/ works on it. */
#ifndef CORE_MODEL_AUDIT_H
#define CORE_MODEL_AUDIT_H
#include "base/timers.h"
#include "core/record/backlog.h"
#include "core/spec/binding.h"

struct check;
struct host;
struct subcloud;
struct target;

/* A rejected credential is not tried again soon: that is how accounts get locked. */
#define FAILURE_DENIED "denied"
#define DENIED_RETRY_MS HOUR_MS

/* The probe enforces its own timeout. We wait this much longer for the answer to travel. */
#define ANSWER_MARGIN_MS (5 * SECOND_MS)

/* The run of failed tries since the last good one. */
struct failure {
    uint64_t count;
    char *class; /* One word, for folding: "timeout", "unsupported", "failed"... */
    char *text;
    int64_t since_wall_ms;
};

/* The run of failed fixes since the audit was last in sync, for a kind whose fix is retried. */
struct failed_fixes {
    uint64_t count;
    int64_t retry_ms; /* When the next fix may start. */
    char *last;       /* Why the last one failed. */
};

/* What only an audit in trouble has. */
struct audit_trouble {
    struct failure failure;
    char *failing; /* The error, from several failed tries in a row until a good one. */
    struct failed_fixes *failed_fixes; /* Or NULL. */
};

/* For a kind that the core fixes without being asked (draft/auto_fix.h). */
struct audit_auto_fix {
    /* Out of sync for now, as planned: it raises no alarm and degrades nothing. */
    bool routine : 1;
    bool beyond_fix : 1; /* See struct verdict. */
    /* Its host had already connected when the check came to apply to it. */
    bool selected_late : 1;
    /* It has been in sync with its present spec since the controller started. */
    bool has_matched : 1;
    bool barred : 1; /* It has not matched since a restore, so only an operator may fix it. */
};

/* The probes of one host that were asked for with one interval and timeout (audit/standing.h). In
 * target.probe_sets. */
struct probe_set {
    struct probe_set *next;
    struct target *target;
    int64_t interval_ms, timeout_ms;
    size_t users;         /* Audits that point here. */
    size_t members;       /* Those of them that are STANDING_IN_SET. */
    struct instant noted; /* When the agent's latest round began. */
    struct timer lapse;   /* Set while it has members. */
};

enum ONE_BYTE standing {
    STANDING_NOT,
    STANDING_IN_SET, /* The agent's notes speak for it. */
    STANDING_APART,  /* A note has excepted it, or none has come. Only its own results count. */
};

/* In target.audits. A fleet may have millions, so think twice before adding a member. */
struct audit {
    const char *name; /* The check's. */
    struct check *check;
    struct subcloud *subcloud;
    struct host *host; /* NULL if it runs from the controller. */
    struct binding *binding;

    struct facts facts;
    struct audit_trouble *trouble; /* Or NULL; read it with audit_trouble(). */
    uint64_t fresh_after;          /* Facts from requests up to this one cannot show in-sync. */

    struct {
        uint64_t request; /* 0 if none is out. */
        int64_t asked_ms; /* Of the latest request, even once it has ended. */
    } pending;
    uint64_t answered;     /* The last request that ended, well or badly. */
    int64_t due_ms;        /* Of the next request, or of the pending one's deadline; or NEVER. */
    struct probe_set *set; /* While its agent may be running the probe by itself; else NULL. */
    enum standing standing;
    bool watched : 1;   /* While it stands: the agent would notice any change at once. */
    bool excused : 1;   /* The pending request's deadline was put off once, for a stall of ours. */
    bool ask_again : 1; /* Another request was called for while it was pending. */

    enum status status;
    enum status conclusive; /* The last status that was not unknown, if any. */
    bool urgent : 1;        /* Out of sync, and what it checks is down. */
    bool awaits_clock : 1;  /* The verdict depends on the date, and our clock is not trusted. */
    struct audit_auto_fix auto_fix;

    /* For a kind that looks at a certificate (audit/certificate.h). */
    enum expiry expiry;      /* As of the last conclusive status, or of now if it is offline. */
    int64_t expires_wall_ms; /* By the last known verdict; 0 if that has no date. */

    int64_t status_holds_until_ms; /* When time alone changes the status; or NEVER. */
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

static inline const struct audit_trouble *audit_trouble(const struct audit *audit)
{
    static const struct audit_trouble none;
    return audit->trouble ? audit->trouble : &none;
}

/* When the audit's facts were received, or last confirmed by a note. */
static inline struct instant audit_facts_received(const struct audit *audit)
{
    bool is_noted = audit->standing == STANDING_IN_SET &&
                    audit->set->noted.mono_ms > audit->facts.received.mono_ms;
    return is_noted ? audit->set->noted : audit->facts.received;
}

static inline void audit_set_timer(struct timers *timers, struct audit *audit)
{
    timers_set(timers, &audit->timer, min_ms(audit->due_ms, audit->status_holds_until_ms));
}

/* Whether a probe that was sent after `ticket` was given has ended. A ticket is the number of the
 * core's last request at that time. */
static inline bool audit_is_answered(const struct audit *audit, uint64_t ticket)
{
    return audit->answered > ticket;
}
#endif
