/* Fixes that nobody has to ask for, such as renewing a certificate. They are ordinary rollouts,
 * started by the core, so every limit, window and lock holds for them too. */
#ifndef CORE_RENEWAL_H
#define CORE_RENEWAL_H
#include "base/timers.h"
#include "core/writer.h"

#define RENEWAL_USER "(automatic)"

struct renewal {
    const struct check *check;   /* Where the plan under way has come to, or NULL. */
    struct rollout_draft *draft; /* For that check, or NULL. */
    struct timer timer;
    struct write write;
    bool writing;
    bool started;     /* The last look started a rollout, so there may be more to start. */
    bool waiting;     /* It found a host that cannot be fixed just now. */
    int64_t retry_ms; /* When the first backoff that it met is over; or NEVER. */
};

struct audit;

/* Whether its fix is one of these. */
bool renewal_is_automatic(const struct audit *audit);

/* Such an audit is out of sync. */
void renewal_wanted(struct core *core);

/* Rule 2 for a kind whose fix is retried: a step has failed, and the next comes after a backoff.
 * `in_vain` if the fix ended well and did not help. Does nothing for other kinds. */
void renewal_note_failure(struct core *core, struct audit *audit, const char *why, bool in_vain);
void renewal_forget_failures(struct audit *audit);

/* Whether it has failed too often to pass for routine. */
bool renewal_keeps_failing(const struct audit *audit);
#endif
