#include "core/rollout/slots.h"

#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/canary.h"

void lane_set_active(struct core *core, struct lane *lane, bool active)
{
    if (active == lane_is_active(lane))
        return;
    if (active) {
        list_append(&core->rollouts.active, &lane->active_link);
        lane->rollout->active_lanes++;
    } else {
        list_remove(&lane->active_link);
        lane->rollout->active_lanes--;
    }
    core->rollouts.slots_due = true;
}

static bool only_awaits_operator(const struct lane *lane)
{
    size_t paused = 0;
    INDEX_FOREACH(const struct step, step, &lane->steps)
        paused += step->paused;
    return paused > 0 && paused == lane->busy;
}

static const struct lane *first_active_lane(const struct core *core, const char *subcloud,
                                            bool skips_paused)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        const struct lane *lane = index_find(&rollout->lanes, subcloud);
        if (lane && lane_is_active(lane) && !(skips_paused && only_awaits_operator(lane)))
            return lane;
    }
    return NULL;
}

static const struct group *group_of(const struct core *core, const struct lane *lane)
{
    const struct subcloud *subcloud = index_find(&core->fleet.subclouds, lane->name);
    return subcloud ? subcloud->group : NULL;
}

/* How many of the group's subclouds are in rollouts now; one in several counts once. A pause may
 * last for weeks, and must not keep the group's certificates from being renewed. */
static int64_t group_load(const struct core *core, const struct group *group,
                          const struct rollout *asker)
{
    int64_t load = 0;
    LIST_EACH(link, &core->rollouts.active) {
        const struct lane *lane = CONTAINER_OF(link, struct lane, active_link);
        load += group_of(core, lane) == group &&
                first_active_lane(core, lane->name, rollout_is_automatic(asker)) == lane;
    }
    return load;
}

static const struct group *limiting_group(const struct core *core, const struct lane *lane)
{
    const struct group *group = group_of(core, lane);
    return group && group->spec.max_parallel ? group : NULL;
}

/* What the lane would add to its group's load: 0 if another rollout is at work in its subcloud. */
static int64_t added_load(const struct core *core, const struct lane *lane)
{
    return !first_active_lane(core, lane->name, rollout_is_automatic(lane->rollout));
}

const struct group *lane_full_group(const struct core *core, const struct lane *lane)
{
    const struct group *group = limiting_group(core, lane);
    int64_t load = group ? group_load(core, group, lane->rollout) + added_load(core, lane) : 0;
    return group && load > group->spec.max_parallel ? group : NULL;
}

/* `loads` remembers each group's load for the length of one round of grants. */
static bool take_group_slot(const struct core *core, const struct lane *lane, json_t *loads)
{
    const struct group *group = limiting_group(core, lane);
    if (!group)
        return true;
    if (!json_object_get(loads, group->name))
        json_put_int(loads, group->name, group_load(core, group, lane->rollout));
    int64_t load = json_get_int(loads, group->name, 0) + added_load(core, lane);
    if (load <= group->spec.max_parallel)
        json_put_int(loads, group->name, load);
    return load <= group->spec.max_parallel;
}

/* Grant slots to the lanes that are half done, or to the others. */
static void grant_some(struct core *core, struct rollout *rollout, bool half_done)
{
    size_t room = canaries_are_hosts(rollout) ? SIZE_MAX : canary_count_room(rollout);
    json_t *loads = json_object();
    INDEX_FOREACH(struct lane, lane, &rollout->lanes) {
        if (rollout->active_lanes >= rollout->stored.max_parallel)
            break;
        if (!lane->wants_slot || lane->half_done != half_done)
            continue;
        bool new_canary = room != SIZE_MAX && !canary_is_under_way(lane);
        if ((new_canary && room == 0) || (room != SIZE_MAX && canary_has_lost_place(lane)) ||
            !take_group_slot(core, lane, loads))
            continue;
        room -= new_canary;
        lane->wants_slot = false;
        lane_set_active(core, lane, true);
        mark_lane_dirty(core, lane);
    }
    json_decref(loads);
}

void lanes_grant_slots(struct core *core, struct rollout *rollout)
{
    grant_some(core, rollout, true);
    grant_some(core, rollout, false);
}
