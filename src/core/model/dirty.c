#include "core/model/dirty.h"

#include "core/model/state.h"

void mark_evidence_dirty(struct core *core, struct subcloud *subcloud)
{
    if (!list_is_linked(&subcloud->health.dirty_evidence_link))
        list_append(&core->health.dirty_evidence, &subcloud->health.dirty_evidence_link);
}

void mark_alarms_dirty(struct core *core, struct subcloud *subcloud)
{
    if (!list_is_linked(&subcloud->health.dirty_alarms_link))
        list_append(&core->health.dirty_alarms, &subcloud->health.dirty_alarms_link);
}

void mark_health_dirty(struct core *core, struct subcloud *subcloud)
{
    mark_evidence_dirty(core, subcloud);
    mark_alarms_dirty(core, subcloud);
}

void mark_all_health_dirty(struct core *core)
{
    INDEX_FOREACH(struct subcloud, subcloud, &core->fleet.subclouds)
        mark_health_dirty(core, subcloud);
}

void mark_lane_dirty(struct core *core, struct lane *lane)
{
    if (!list_is_linked(&lane->dirty_link))
        list_append(&core->rollouts.dirty_lanes, &lane->dirty_link);
}

void mark_lanes_dirty(struct core *core, const char *subcloud)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        struct lane *lane = index_find(&rollout->lanes, subcloud);
        if (lane)
            mark_lane_dirty(core, lane);
    }
}

void mark_auto_fix_dirty(struct core *core, int64_t within_ms)
{
    struct timer *timer = &core->auto_fix.timer;
    if (!timer->slot || core->now.mono_ms + within_ms < timer->at_ms)
        timers_set(&core->timers, timer, core->now.mono_ms + within_ms);
}
