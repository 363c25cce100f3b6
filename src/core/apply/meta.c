#include "core/apply/meta.h"

#include "core/health/alarm_round.h"
#include "core/health/clock_vote.h"
#include "core/model/state.h"

void meta_save(struct unsaved *unsaved, struct batch *batch)
{
    const struct core *core = CONTAINER_OF(unsaved, struct core, unsaved);
    json_t *record = json_pack("{so sI}", "alarms", alarms_save(&core->own_alarms), "wall_ms",
                               (json_int_t)core->now.wall_ms);
    if (core->phase == CORE_STOPPING && list_is_empty(&core->backlog.waiting))
        json_put_int(record, "stopped_epoch", (int64_t)core->epoch);
    if (!core->awake.in_grace)
        json_put_int(record, "graced_epoch", (int64_t)core->epoch);
    wall_clock_save(core, record);
    batch_put(batch, record, CONTROLLER_KEY);
}

bool meta_is_known(const char *key)
{
    return text_find(
               (const char *const[]){REVISION_KEY, EPOCH_KEY, RESTORED_KEY, CONTROLLER_KEY, NULL},
               key) >= 0;
}

void meta_apply(struct core *core, const char *key, json_t *body)
{
    if (text_equal(key, REVISION_KEY)) {
        core->fleet.revision = (uint64_t)json_get_int(body, "revision", 0);
        if (core->phase == CORE_LOADING)
            json_set_ref(&core->past.last_event, json_object_get(body, "event"));
    } else if (text_equal(key, EPOCH_KEY)) {
        core->epoch = (uint64_t)json_get_int(body, "epoch", 0);
        core->past.away_wall_ms = json_get_int(body, "away_wall_ms", 0);
    } else if (text_equal(key, RESTORED_KEY)) {
        core->rollouts.least_id = (uint64_t)json_get_int(body, "least_rollout_id", 0);
    } else if (text_equal(key, CONTROLLER_KEY)) {
        alarms_load(core, &core->own_alarms, NULL, json_object_get(body, "alarms"));
        core->past.stopped_epoch = (uint64_t)json_get_int(body, "stopped_epoch", 0);
        core->past.graced_epoch = (uint64_t)json_get_int(body, "graced_epoch", 0);
        core->past.alive_wall_ms = json_get_int(body, "wall_ms", 0);
        wall_clock_load(core, body);
    }
}
