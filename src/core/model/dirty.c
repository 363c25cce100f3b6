#include "core/model/dirty.h"

#include "core/model/state.h"

static void enqueue(struct list *queue, struct list *link)
{
    if (!list_is_linked(link))
        list_append(queue, link);
}

void mark_evidence_dirty(struct core *core, struct subcloud *subcloud)
{
    enqueue(&core->health.dirty_evidence, &subcloud->health.dirty_evidence_link);
}

void mark_pulses_dirty(struct core *core, struct host *host)
{
    list_append(&host->subcloud->health.unheard, &host->health.evidence_link);
    mark_evidence_dirty(core, host->subcloud);
}

void mark_finding_dirty(struct core *core, struct finding *finding)
{
    enqueue(&core->health.finding_alarms, &finding->dirty_alarms_link);
}

void mark_alarms_dirty(struct core *core, const struct target *target)
{
    if (target->host)
        enqueue(&core->health.host_alarms, &target->host->health.dirty_alarms_link);
    else
        enqueue(&core->health.subcloud_alarms, &target->subcloud->health.dirty_alarms_link);
}

void mark_host_dirty(struct core *core, struct host *host)
{
    host->subcloud->health.changed = true;
    mark_pulses_dirty(core, host);
    mark_alarms_dirty(core, &host->target);
}

void mark_health_dirty(struct core *core, struct subcloud *subcloud)
{
    subcloud->health.all_dirty = subcloud->health.changed = true;
    mark_evidence_dirty(core, subcloud);
    mark_alarms_dirty(core, &subcloud->target);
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

static void enforce_soon(struct core *core)
{
    if (!core->enforcement.timer.slot)
        timers_set(&core->timers, &core->enforcement.timer, core->now.mono_ms + AUTO_FIX_GATHER_MS);
}

void mark_enforcement_dirty(struct core *core, struct subcloud *subcloud)
{
    if (core->rollouts.standing.count == 0)
        return; /* A new one marks them all. */
    if (!list_is_linked(&subcloud->enforce_link))
        list_append(&core->enforcement.dirty, &subcloud->enforce_link);
    enforce_soon(core);
}

void mark_succession_dirty(struct core *core)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.all) {
        if (rollout->stored.drained > 0)
            enforce_soon(core);
    }
}

void mark_all_enforcement_dirty(struct core *core)
{
    INDEX_FOREACH(struct subcloud, subcloud, &core->fleet.subclouds)
        mark_enforcement_dirty(core, subcloud);
}

void hasten_enforcement(struct core *core)
{
    timers_set(&core->timers, &core->enforcement.timer, core->now.mono_ms);
}

void mark_enforced_checks_dirty(struct core *core)
{
    bool any = core->rollouts.standing.count > 0;
    INDEX_FOREACH(const struct check, check, &core->fleet.checks)
        any |= check->spec.enforce != NULL;
    if (!any)
        return;
    /* At once, so that whoever made the change finds its rollout there to follow or abort. */
    core->enforcement.checks_due = true;
    hasten_enforcement(core);
}

void mark_enforced_subcloud_deleted(struct core *core, struct subcloud *subcloud)
{
    list_remove(&subcloud->enforce_link);
    if (core->rollouts.standing.count == 0)
        return;
    core->enforcement.any_deleted = true;
    enforce_soon(core);
}
