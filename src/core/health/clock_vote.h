/* Whether the controller's own wall clock can be believed. Its agents' clocks are the evidence.
 * They can only veto: while the clock is not trusted, whatever depends on the date waits, and no
 * agent's time is ever used in its place. */
#ifndef CORE_HEALTH_CLOCK_VOTE_H
#define CORE_HEALTH_CLOCK_VOTE_H
#include "core/model/fleet.h"

#define SKEW_MAX_MS MINUTE_MS /* Two clocks that differ by no more than this agree. */

/* Write and read the clock's keys in the controller's own record. Without them, a second start
 * would take the wrong time that the first one stored as confirmed. */
void wall_clock_save(const struct core *core, json_t *record);
void wall_clock_load(struct core *core, json_t *record);

/* Take the first vote. The run before was last alive at `alive_wall_ms`, by its own clock. */
void wall_clock_start(struct core *core, int64_t alive_wall_ms);

/* Our wall clock has jumped. */
void wall_clock_stepped(struct core *core);

/* The host's agent says what its clock reads. */
void wall_clock_hear(struct core *core, struct host *host, int64_t wall_ms);

/* A host is being deleted, and with it what its agent has said. */
void wall_clock_forget_host(struct core *core);
#endif
