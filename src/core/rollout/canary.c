#include "core/rollout/canary.h"

#include "core/rollout/blocker.h"

size_t lane_count_retried(const struct lane *lane)
{
    size_t retried = 0;
    INDEX_FOREACH(const struct step, step, &lane->steps)
        retried += step_is_retried(step);
    return retried;
}

bool canaries_are_hosts(const struct rollout *rollout)
{
    return rollout->lanes.count == 1;
}

static size_t count_tried(const struct lane *lane)
{
    size_t tried = 0;
    INDEX_FOREACH(const struct step, step, &lane->steps)
        tried += step->state == STEP_COMPLETE || step->state == STEP_FAILED;
    return tried;
}

bool canary_is_under_way(const struct lane *lane)
{
    return lane_is_active(lane) || lane_count_retried(lane) > 0 ||
           (lane->wants_slot && (lane->half_done || count_tried(lane) > 0));
}

static size_t count_room(const struct rollout *rollout)
{
    if (rollout->canary_passed)
        return SIZE_MAX;
    size_t passed = 0, under_way = 0, canaries = rollout->stored.canary;
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        if (canaries_are_hosts(rollout)) {
            passed = count_tried(lane);
            under_way = lane->busy + lane_count_retried(lane);
        } else if (canary_is_under_way(lane)) {
            under_way++;
        } else {
            passed += count_tried(lane) > 0;
        }
    }
    if (passed >= canaries)
        return SIZE_MAX;
    return canaries > passed + under_way ? canaries - passed - under_way : 0;
}

size_t canary_count_room(struct rollout *rollout)
{
    size_t room = count_room(rollout);
    rollout->canary_passed = room == SIZE_MAX;
    return room;
}

bool canary_has_lost_place(const struct lane *lane)
{
    if (!lane->half_done || count_tried(lane) > 0 || lane_count_retried(lane) > 0)
        return false;
    size_t places = 0;
    INDEX_FOREACH(const struct lane, other, &lane->rollout->lanes)
        places += lane_is_active(other) || count_tried(other) > 0 || lane_count_retried(other) > 0;
    return places >= lane->rollout->stored.canary;
}
