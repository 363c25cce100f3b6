/* What holds for all the steps of a lane at once: phases start together, no phase starts until the
 * one before has ended on all hosts, and min_available is kept. All that follows from a few
 * CONDITIONS of the lane, so its steps need another look only when one of those changes. */
#ifndef CORE_ROLLOUT_LANE_RULES_H
#define CORE_ROLLOUT_LANE_RULES_H
#include "core/model/rollout.h"

/* Keep the lane's counts true after the step has been looked at, or before it is removed. */
void lane_count_step(struct step *step);
void lane_uncount_step(struct step *step);

/* Work out the lane's conditions again, and mark its steps as dirty if they have changed. Returns
 * how many hosts it had to look at. */
size_t lane_review_conditions(struct core *core, struct lane *lane);

/* What those conditions do to a step that has no blocker of its own. */
enum blocker lane_blocker(const struct core *core, const struct step *step);

/* When to look again whether the subcloud's window has opened or closed; or NEVER. */
int64_t lane_window_due_ms(const struct core *core, const struct lane *lane);
#endif
