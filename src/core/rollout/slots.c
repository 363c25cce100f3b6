#include "core/rollout/slots.h"

#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/wave.h"

/* The headings of rollout.claims, in the order in which lanes get their slots. A lane that keeps a
 * place in a wave stands among the new ones. */
#define CLAIM_UNDO "undo"
#define CLAIM_HALF_DONE "half-done"
#define CLAIM_NEW "new"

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
        core->rollouts.group_slot_freed = true;
    }
}

static bool only_awaits_operator(const struct lane *lane)
{
    return lane->counts.paused > 0 && (size_t)lane->counts.paused == lane->busy;
}

static const struct group *limiting_group(const struct core *core, const struct lane *lane)
{
    const struct subcloud *subcloud = index_find(&core->fleet.subclouds, lane->name);
    return subcloud && subcloud->group->spec.max_parallel ? subcloud->group : NULL;
}

static void add_load(struct group_loads *loads, const struct group *group, const struct lane *lane)
{
    json_put_flag(json_object_within(loads->all, group->name), lane->name, true);
    if (!only_awaits_operator(lane))
        json_put_flag(json_object_within(loads->at_work, group->name), lane->name, true);
}

/* The group's subclouds that count against its limit, or NULL. A pause may last for weeks, and must
 * not keep the group's certificates from being renewed. */
static json_t *group_load(const struct core *core, struct group_loads *loads,
                          const struct group *group, const struct rollout *asker)
{
    if (!loads->all) {
        *loads = (struct group_loads){.all = json_object(), .at_work = json_object()};
        LIST_EACH(link, &core->rollouts.active) {
            const struct lane *lane = CONTAINER_OF(link, struct lane, active_link);
            const struct group *own = limiting_group(core, lane);
            loads->lanes_seen++;
            if (own)
                add_load(loads, own, lane);
        }
    }
    return json_object_get(rollout_is_automatic(asker) ? loads->at_work : loads->all, group->name);
}

void group_loads_fini(struct group_loads *loads)
{
    json_decref(loads->all);
    json_decref(loads->at_work);
}

/* A lane adds nothing to the load if another rollout is at work in its subcloud. */
static bool has_room(const struct group *group, const json_t *load, const struct lane *lane)
{
    return json_object_size(load) + !json_object_get(load, lane->name) <=
           (size_t)group->spec.max_parallel;
}

const struct group *lane_full_group(const struct core *core, const struct lane *lane)
{
    struct group_loads loads = {0};
    const struct group *group = limiting_group(core, lane);
    bool is_full = group && !has_room(group, group_load(core, &loads, group, lane->rollout), lane);
    group_loads_fini(&loads);
    return is_full ? group : NULL;
}

static void list_in_turn(struct lane *lane, struct index *index, const char *heading)
{
    listing_set(&lane->claim, index, "%s " RANK_FORMAT " %s", heading, lane_rank(lane), lane->name);
}

void lane_file_claim(struct lane *lane)
{
    struct index *claims = &lane->rollout->claims;
    if (lane->wants_undo)
        list_in_turn(lane, claims, CLAIM_UNDO);
    else if (lane_claims_slot(lane))
        list_in_turn(lane, claims, lane_is_half_done(lane) ? CLAIM_HALF_DONE : CLAIM_NEW);
    else if (lane_reserves_place(lane))
        list_in_turn(lane, claims, CLAIM_NEW);
    else
        listing_clear(&lane->claim);
}

/* The lanes of other rollouts in this subcloud now need no room in its group. */
static void unpark_neighbours(struct core *core, const struct lane *lane)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        struct lane *other =
            rollout->parked.count > 0 ? index_find(&rollout->lanes, lane->name) : NULL;
        if (other && other->claim.index == &rollout->parked)
            mark_lane_dirty(core, other);
    }
}

/* One round of grants in a rollout. */
struct grants {
    struct rollout *rollout;
    size_t places; /* That are free in the wave; SIZE_MAX if that sets no limit. */
    struct group_loads *loads;
    size_t considered;
};

/* Returns the lane's group if that has no room for it. */
static const struct group *take_group_slot(struct core *core, struct grants *grants,
                                           const struct lane *lane)
{
    const struct group *group = limiting_group(core, lane);
    if (!group)
        return NULL;
    const json_t *load = group_load(core, grants->loads, group, lane->rollout);
    if (!has_room(group, load, lane))
        return group;
    if (!json_object_get(json_object_get(grants->loads->at_work, group->name), lane->name))
        unpark_neighbours(core, lane);
    add_load(grants->loads, group, lane);
    return NULL;
}

static void consider(struct core *core, struct grants *grants, struct lane *lane)
{
    bool is_newcomer = grants->places != SIZE_MAX && !lane->wants_undo && !lane_has_place(lane);
    if (is_newcomer && grants->places == 0)
        return;
    const struct group *full = take_group_slot(core, grants, lane);
    /* A lane that waits for its group keeps its place in a wave. */
    grants->places -= is_newcomer && (!full || !lane->rollout->stored.canary);
    if (full) {
        lane->rollout->awaits_group = true;
        if (grants->places == SIZE_MAX && !lane->wants_undo && !lane_is_half_done(lane))
            list_in_turn(lane, &lane->rollout->parked, full->name);
        return;
    }
    lane->has_place = !lane->wants_undo;
    lane->wants_slot = lane->wants_undo = false;
    listing_clear(&lane->claim);
    lane_set_active(core, lane, true);
    wave_count_lane(lane);
    mark_lane_dirty(core, lane);
}

static size_t count_free_slots(const struct rollout *rollout)
{
    size_t limit = rollout->stored.policy.max_parallel;
    return rollout->active_lanes < limit ? limit - rollout->active_lanes : 0;
}

static void pass_reserver(struct grants *grants, struct lane *lane)
{
    if (grants->places == SIZE_MAX)
        listing_clear(&lane->claim);
    else if (grants->places > 0)
        grants->places--;
}

static void grant_claims(struct core *core, struct grants *grants, const char *heading)
{
    struct rollout *rollout = grants->rollout;
    int placed_left = rollout->places.placed_claims;
    size_t at = index_after(&rollout->claims, heading);
    for (struct listing *claim; count_free_slots(rollout) > 0 &&
                                (grants->places > 0 || placed_left > 0) &&
                                (claim = listing_at(&rollout->claims, at, heading));) {
        struct lane *lane = CONTAINER_OF(claim, struct lane, claim);
        placed_left -= lane->place.placed_claim;
        if (lane->wants_undo || lane_claims_slot(lane))
            consider(core, grants, lane);
        else
            pass_reserver(grants, lane);
        at += claim->index == &rollout->claims;
        grants->considered++;
    }
}

/* How many lanes of the group could get a slot now. */
static size_t count_room(const struct core *core, struct grants *grants, const struct group *group)
{
    size_t free = count_free_slots(grants->rollout), limit = (size_t)group->spec.max_parallel;
    size_t load = json_object_size(group_load(core, grants->loads, group, grants->rollout));
    size_t room = load < limit ? limit - load : 0;
    return room < free ? room : free;
}

/* A full group still has room for a lane in a subcloud that it already counts. */
static void unpark_counted(const struct core *core, struct grants *grants,
                           const struct group *group)
{
    json_t *load = group_load(core, grants->loads, group, grants->rollout), *unused;
    const char *subcloud;
    if (json_object_size(load) > (size_t)group->spec.max_parallel)
        return;
    json_object_foreach(load, subcloud, unused) {
        struct lane *lane = index_find(&grants->rollout->lanes, subcloud);
        if (lane && lane->claim.index == &grants->rollout->parked)
            lane_file_claim(lane);
    }
}

/* Put back in line the first parked lanes of each group that has room. */
static void unpark(const struct core *core, struct grants *grants)
{
    struct index *parked = &grants->rollout->parked;
    for (size_t at = 0; at < parked->count; grants->considered++) {
        struct lane *lane = CONTAINER_OF(index_at(parked, at), struct lane, claim);
        const struct group *group = limiting_group(core, lane);
        if (!group || !listing_at(parked, at, group->name)) {
            lane_file_claim(lane);
            continue;
        }
        unpark_counted(core, grants, group);
        size_t room = count_room(core, grants, group);
        for (struct listing *claim; room > 0 && (claim = listing_at(parked, at, group->name));
             room--)
            lane_file_claim(CONTAINER_OF(claim, struct lane, claim));
        at = listing_after(parked, group->name);
    }
}

size_t lanes_grant_slots(struct core *core, struct rollout *rollout, bool has_opened,
                         struct group_loads *loads)
{
    struct grants grants = {.rollout = rollout, .places = SIZE_MAX, .loads = loads};
    rollout->awaits_group = false;
    grant_claims(core, &grants, CLAIM_UNDO);
    if (has_opened && (rollout_may_fix(rollout) || rollout->stored.proven)) {
        size_t places = waves_review(core, rollout);
        grants.places = waves_count_hosts(rollout) ? SIZE_MAX : places;
        grant_claims(core, &grants, CLAIM_HALF_DONE);
        if (count_free_slots(rollout) > 0)
            unpark(core, &grants);
        grant_claims(core, &grants, CLAIM_NEW);
        rollout->awaits_group |= rollout->parked.count > 0;
    }
    return grants.considered;
}
