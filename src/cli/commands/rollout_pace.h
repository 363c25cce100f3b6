/* How long a rollout has left, going by the pace seen so far and the soaks to come. Reads no clock.
 */
#ifndef CLI_COMMANDS_ROLLOUT_PACE_H
#define CLI_COMMANDS_ROLLOUT_PACE_H
#include "base/duration.h"
#include "base/json.h"

/* A point in a rollout's progress: when it was first seen with this many hosts past their fixes. */
struct milestone {
    int64_t worked, at_ms;
};

/* Start with {0}. */
struct pace {
    struct milestone first, last; /* The stretch that is being measured. */
    int64_t wave;                 /* Of `last`. */
    int64_t each_ms;              /* What a host takes, soaks aside; 0 until that is known. */
};

/* Take in the rollout as the API has just given it. Returns whether more hosts have been worked on.
 */
bool pace_observe(struct pace *pace, const json_t *rollout, int64_t now_ms);

/* "; about 5m left", "; about 1h of soaks left" while the pace is unknown, or "". */
struct phrase pace_estimate(const struct pace *pace, const json_t *rollout, int64_t now_ms);
#endif
