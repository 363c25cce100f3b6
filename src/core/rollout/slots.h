/* The pace among subclouds. A lane has a slot, and so counts against its rollout's max_parallel
 * and its group's, from its first step until it has none running, none ready and none half done. */
#ifndef CORE_ROLLOUT_SLOTS_H
#define CORE_ROLLOUT_SLOTS_H
#include "core/model/rollout.h"

/* Give slots to the lanes that want one, as far as the limits and the waves allow. Until the
 * rollout `has_opened`, and while it is paused, only undos get any. */
void lanes_grant_slots(struct core *core, struct rollout *rollout, bool has_opened);

/* Give the lane a slot, or take it back. */
void lane_set_active(struct core *core, struct lane *lane, bool active);

/* The lane's group, if its limit leaves no room for the lane; else NULL. */
const struct group *lane_full_group(const struct core *core, const struct lane *lane);
#endif
