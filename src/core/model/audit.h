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

/* A rejected credential is not tried again soon: that is how accounts get locked. */
#define FAILURE_DENIED "denied"
#define DENIED_RETRY_MS HOUR_MS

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

/* For a kind that the core fixes without being asked (draft/auto_fix.h). */
struct audit_auto_fix {
    struct failed_fixes *failures; /* Or NULL. */
    bool routine;    /* Out of sync for now, as planned: it raises no alarm and degrades nothing. */
    bool beyond_fix; /* See struct verdict. */
    bool selected_late; /* Its host had already connected when the check came to apply to it. */
    bool has_matched; /* It has been in sync with its present spec since the controller started. */
    bool barred;      /* It has not matched since a restore, so only an operator may fix it. */
};

/* For a kind that looks at a certificate (audit/certificate.h). */
struct audit_certificate {
    enum expiry expiry;      /* As of the last conclusive status, or of now if it is offline. */
    int64_t expires_wall_ms; /* By the last known verdict; 0 if that has no date. */
};

/* In target.audits. */
struct audit {
    const char *name; /* The check's. */
    struct check *check;
    struct subcloud *subcloud;
    struct host *host; /* NULL if it runs from the controller. */
    struct binding *binding;

    struct facts facts;
    struct failure failure;
    char *failing;        /* The error, from several failed tries in a row until a good one. */
    uint64_t fresh_after; /* Facts from requests up to this one cannot show in-sync. */

    struct {
        uint64_t request; /* 0 if none is out. */
        int64_t asked_ms; /* Of the latest request, even once it has ended. */
        bool excused;     /* Its deadline was put off once, for a stall of ours. */
        bool again;       /* Another was asked for meanwhile. */
    } pending;
    uint64_t answered; /* The last request that ended, well or badly. */
    int64_t due_ms;    /* Of the next request, or of the pending one's deadline; or NEVER. */

    int64_t status_holds_until_ms; /* When time alone changes the status; or NEVER. */
    enum status status;
    enum status conclusive; /* The last status that was not unknown, if any. */
    bool urgent;            /* Out of sync, and what it checks is down. */
    bool awaits_clock;      /* The verdict depends on the date, and our clock is not trusted. */

    struct audit_auto_fix auto_fix;
    struct audit_certificate certificate;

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

/* Whether a probe that was sent after `ticket` was given has ended. A ticket is the number of the
 * core's last request at that time. */
static inline bool audit_is_answered(const struct audit *audit, uint64_t ticket)
{
    return audit->answered > ticket;
}
#endif
