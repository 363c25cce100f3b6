/* `min_available`: how many hosts of a subcloud must stay in service, whichever rollouts are at
 * work there. A host is in service if it is reachable and unlocked, no step is at work on it or has
 * left it broken or drained, none of its services is stopped, and none of its gates is closed. */
#ifndef CORE_ROLLOUT_MIN_AVAILABLE_H
#define CORE_ROLLOUT_MIN_AVAILABLE_H
#include "core/model/rollout.h"

/* Counts nothing unless there is a minimum. */
struct headcount lane_headcount(const struct core *core, const struct lane *lane);

/* The same, but {0} as soon as it finds a host to spare, since no step is then held up. It adds to
 * *hosts_seen. */
struct headcount lane_shortage(const struct core *core, const struct lane *lane,
                               size_t *hosts_seen);

/* Whether the step may take its host out of service now: BLOCKER_NONE; BLOCKER_OTHERS_AT_WORK if
 * it may once other steps have ended; else BLOCKER_MIN_AVAILABLE. */
enum blocker headcount_blocker(const struct core *core, const struct headcount *count,
                               const struct step *step);

/* The same, by a count that is taken now. */
enum blocker step_headcount_blocker(const struct core *core, const struct step *step);

/* How many failed steps have left a host drained that no later step has put back in service. */
size_t rollout_count_left_drained(const struct core *core, const struct rollout *rollout);
#endif
