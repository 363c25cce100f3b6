/* The pace within a subcloud. A lane runs up to hosts_at_once of its steps, a delay apart and
 * within the rules of lane_rules.h.
 *
 * Only the steps that are dirty are looked at. A step is marked by whatever may let it go on, but
 * not by all that may stand in its way, such as another rollout that takes its host. So a step that
 * was ready is looked at once more just before it starts. */
#ifndef CORE_ROLLOUT_LANE_H
#define CORE_ROLLOUT_LANE_H
#include "core/model/rollout.h"

/* Advance the steps that are dirty, and start the one whose turn has come. Returns how much work
 * that was, in looks at a step of one task. At about `work_max` it stops, and stays dirty. */
size_t lane_advance(struct core *core, struct lane *lane, size_t work_max);

/* Take the step out of all counts, before it is removed. */
void lane_forget_step(struct core *core, struct step *step);
#endif
