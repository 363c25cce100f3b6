/* The controller doubts itself first. It measures its hosts' silence in awake time, which stands
 * still while the controller is stalled. After a start or a long stall, agents must redial, so a
 * grace period follows in which nothing is held against the hosts that it has not yet heard. */
#ifndef CORE_MODEL_AWAKE_CLOCK_H
#define CORE_MODEL_AWAKE_CLOCK_H
#include "base/duration.h"

/* How long an agent may take to redial after we were away for a short time, and for a long one.
 * Both follow from the agent's backoff. */
#define REDIAL_SOON_MS (15 * SECOND_MS)
#define REDIAL_LATE_MS (75 * SECOND_MS)

/* Each stall and each returning agent extends the grace, but never beyond this. */
#define GRACE_MAX_MS (10 * MINUTE_MS)

struct awake_clock {
    int64_t clock_ms;   /* Awake time, as of `ran_ms`. */
    int64_t ran_ms;     /* When the core last ran... */
    int64_t wake_ms;    /* ...and when it asked to run again. */
    int64_t stalled_ms; /* When the last stall ended. */
    int64_t stall_length_ms;

    /* These are in awake time. */
    bool in_grace;
    uint64_t grace_number; /* Rises with each start or stall that agents may have noticed. */
    int64_t grace_began_ms, grace_ends_ms;
    int64_t grace_patience_ms; /* How long the grace waits for the next agent. */
    int64_t latecomers_end_ms; /* Until then, hosts that have long been awaited may still come. */
};

/* The awake time at `mono_ms`. */
int64_t awake_now_ms(const struct awake_clock *clock, int64_t mono_ms);

/* Note that time has reached `mono_ms`. Returns the length of the stall that this ends, or 0. */
int64_t awake_notice_stall(struct awake_clock *clock, int64_t mono_ms);

/* The core has run at `mono_ms` and sleeps until `wake_ms`. */
void awake_sleep(struct awake_clock *clock, int64_t mono_ms, int64_t wake_ms);

/* How long agents may need to reconnect after they could not reach us for `away_ms`. */
int64_t redial_allowance_ms(int64_t away_ms);

/* Begin or extend the grace, after a start or a stall that kept us away for `away_ms`. */
void grace_begin(struct awake_clock *clock, int64_t mono_ms, int64_t away_ms);

/* Make the present grace wait this much longer for each agent. */
void grace_add_patience(struct awake_clock *clock, int64_t mono_ms, int64_t more_ms);

/* An awaited agent is back, so more may follow. It was last heard at `heard_ms`, in awake time. */
void grace_note_return(struct awake_clock *clock, int64_t mono_ms, int64_t heard_ms);

/* The awake time up to which grace may excuse a host that was last heard at `heard_ms`. Each stall
 * extends the grace, but repeated stalls must not hide a dead host for ever. */
int64_t grace_excuse_ends_ms(const struct awake_clock *clock, int64_t heard_ms);
#endif
