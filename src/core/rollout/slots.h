/* The pace among subclouds. A lane has a slot, and so counts against its rollout's max_parallel
 * and its group's, from its first step until it has none running, none ready and none half done. */
#ifndef CORE_ROLLOUT_SLOTS_H
#define CORE_ROLLOUT_SLOTS_H
#include "core/model/rollout.h"

/* The subclouds that are in rollouts now, for the groups that limit those: {GROUP: {SUBCLOUD:
 * true}}. They are counted when first needed, and hold for one round of grants. {0} to begin. */
struct group_loads {
    json_t *all;
    json_t *at_work;   /* Without the lanes that only wait for an operator. */
    size_t lanes_seen; /* In counting them. */
};
void group_loads_fini(struct group_loads *loads);

/* Put the lane in line for a slot, or take it out, by what it now wants. */
void lane_file_claim(struct lane *lane);

/* Give slots to the lanes that want one, as far as the limits and the waves allow. Until the
 * rollout `has_opened`, and while it is paused, only undos get any. Returns how many lanes it has
 * considered. */
size_t lanes_grant_slots(struct core *core, struct rollout *rollout, bool has_opened,
                         struct group_loads *loads);

/* Give the lane a slot, or take it back. */
void lane_set_active(struct core *core, struct lane *lane, bool active);

/* The lane's group, if its limit leaves no room for the lane; else NULL. */
const struct group *lane_full_group(const struct core *core, const struct lane *lane);
#endif
