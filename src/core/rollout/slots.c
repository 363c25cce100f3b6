#include "core/rollout/slots.h"

#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/wave.h"

void lane_set_active(struct core *core, struct lane *lane, bool active)
{
    if (active == lane_is_active(lane))
        return;
    if (active) {
        list_append(&core->rollouts.active, &lane->active_link);
        lane->rollout->active_lanes++;
    } else {
        list_remove(&lane->active_link);
        lane->has_place = false;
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

/* Lanes get their slots in this order. */
enum claim { CLAIM_UNDO, CLAIM_HALF_DONE, CLAIM_NEW, CLAIM_NONE };

static enum claim claim_of(const struct lane *lane)
{
    if (lane->wants_undo)
        return CLAIM_UNDO;
    if (!lane->wants_slot || !lane->may_start)
        return CLAIM_NONE;
    return lane->half_done ? CLAIM_HALF_DONE : CLAIM_NEW;
}

/* One round of grants in a rollout. */
struct grants {
    size_t places; /* That are free in the wave; SIZE_MAX if that sets no limit. */
    json_t *loads; /* For take_group_slot(). */
};

static void consider(struct core *core, struct grants *grants, struct lane *lane)
{
    bool is_newcomer = grants->places != SIZE_MAX && !lane->wants_undo && !lane_has_place(lane);
    if (is_newcomer && grants->places == 0)
        return;
    bool granted = take_group_slot(core, lane, grants->loads);
    /* A lane that waits for its group keeps its place in a wave. */
    grants->places -= is_newcomer && (granted || !lane->rollout->stored.canary);
    if (!granted)
        return;
    lane->has_place = !lane->wants_undo;
    lane->wants_slot = lane->wants_undo = false;
    lane_set_active(core, lane, true);
    mark_lane_dirty(core, lane);
}

static void grant_claims(struct core *core, struct rollout *rollout, struct grants *grants,
                         enum claim claim)
{
    struct lane *const *lanes = rollout_lanes_in_turn(rollout);
    for (size_t i = 0; i < rollout->lanes.count; i++) {
        if (rollout->active_lanes >= rollout->stored.policy.max_parallel)
            return;
        enum claim own = claim_of(lanes[i]);
        if (own == claim)
            consider(core, grants, lanes[i]);
        else if (claim == CLAIM_NEW && grants->places != SIZE_MAX && grants->places > 0)
            grants->places -= lane_reserves_place(lanes[i]);
    }
}

void lanes_grant_slots(struct core *core, struct rollout *rollout, bool has_opened)
{
    struct grants grants = {.places = SIZE_MAX, .loads = json_object()};
    grant_claims(core, rollout, &grants, CLAIM_UNDO);
    if (has_opened && (rollout_may_fix(rollout) || rollout->stored.proven)) {
        size_t places = waves_review(core, rollout);
        grants.places = waves_count_hosts(rollout) ? SIZE_MAX : places;
        grant_claims(core, rollout, &grants, CLAIM_HALF_DONE);
        grant_claims(core, rollout, &grants, CLAIM_NEW);
    }
    json_decref(grants.loads);
}
