/* Canaries go first, and the rest wait until each of them has passed or failed. */
#ifndef CORE_ROLLOUT_CANARY_H
#define CORE_ROLLOUT_CANARY_H
#include "core/model/rollout.h"

/* Canaries are subclouds, or hosts if the rollout has only one subcloud. */
bool canaries_are_hosts(const struct rollout *rollout);

/* How many more canaries may start; SIZE_MAX once they have all passed, which it then notes. */
size_t canary_count_room(struct rollout *rollout);

/* Whether the lane has a canary's place. A lane that is retried keeps it even while it is
 * deferred. */
bool canary_is_under_way(const struct lane *lane);

/* Whether other lanes have taken every canary's place while this one was stuck between two phases,
 * where it kept nobody waiting. */
bool canary_has_lost_place(const struct lane *lane);

/* How many of the lane's steps wait to be tried again; see step_is_retried(). */
size_t lane_count_retried(const struct lane *lane);
#endif
