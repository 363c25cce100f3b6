/* The pace within a subcloud. A lane runs up to hosts_at_once of its steps, a delay apart and
 * within min_available, and starts no phase until the one before has ended on all its hosts. */
#ifndef CORE_ROLLOUT_LANE_H
#define CORE_ROLLOUT_LANE_H
#include "core/model/rollout.h"

/* Advance the steps that are under way, and start those whose turn has come. */
void lane_advance(struct core *core, struct lane *lane);
#endif
