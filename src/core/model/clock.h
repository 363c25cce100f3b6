/* What the core knows of the time. It has three clocks: monotonic time for durations; awake time
 * (awake_clock.h) for silence; and wall time for dates, which it trusts only as long as most
 * agents do not contradict it (health/clock_vote.h). */
#ifndef CORE_MODEL_CLOCK_H
#define CORE_MODEL_CLOCK_H
#include "base/duration.h"
#include "base/error.h"

struct core;
struct host;

/* The present awake time. */
int64_t core_awake_ms(const struct core *core);

/* Our wall time less our monotonic time. */
int64_t wall_clock_offset_ms(const struct core *core);

bool wall_clock_is_trusted(const struct core *core);

/* Fail with ERROR_UNAVAILABLE while the wall clock is doubted. This is for a plan that signs or
 * dates something; `consequence` tells the user what must wait. */
int wall_clock_check(const struct core *core, const char *consequence, struct error *err);

/* How far the rival time, which may be right instead of ours, is ahead of ours; 0 while ours is
 * trusted. */
int64_t wall_clock_rival_skew_ms(const struct core *core);

/* How far the host's clock, which must be known, is ahead of ours. */
int64_t wall_clock_skew_ms(const struct core *core, const struct host *host);

/* The latest wall time that has surely come. Whatever is erased for its age goes by this. */
int64_t core_expiry_wall_ms(const struct core *core);

/* The end of a wait that must outlast a restart, and that no step of the wall clock may move. */
struct deadline {
    int64_t mono_ms; /* 0 for none. */
    int64_t wall_ms; /* What is stored of it. */
    bool loaded;     /* It comes from the store, so `mono_ms` is only an upper bound. */
};

struct deadline deadline_in(const struct core *core, int64_t wait_ms);

/* A deadline from its stored `wall_ms`, or none for 0. The wait starts anew and lasts `longest_ms`,
 * unless the wall clock is trusted to say how much of it has passed. */
struct deadline deadline_load(const struct core *core, int64_t wall_ms, int64_t longest_ms);

int64_t deadline_left_ms(const struct core *core, struct deadline deadline); /* Never below 0. */
#endif
