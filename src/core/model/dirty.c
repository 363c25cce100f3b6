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
    mark_pulses_dirty(core, host);
    mark_alarms_dirty(core, &host->target);
}

void mark_health_dirty(struct core *core, struct subcloud *subcloud)
{
    subcloud->health.all_dirty = true;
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
    enqueue(&core->rollouts.dirty_lanes, &lane->dirty_link);
}

void mark_step_dirty(struct core *core, struct step *step)
{
    enqueue(&step->lane->dirty_steps, &step->dirty_link);
    mark_lane_dirty(core, step->lane);
}

/* Accepts NULL. */
static void mark_unless_at_rest(struct core *core, struct step *step)
{
    if (step && !step_is_at_rest(step))
        mark_step_dirty(core, step);
}

void mark_lane_steps_dirty(struct core *core, struct lane *lane)
{
    INDEX_FOREACH(struct step, step, &lane->steps)
        mark_unless_at_rest(core, step);
}

void mark_rollout_steps_dirty(struct core *core, const struct rollout *rollout)
{
    INDEX_FOREACH(struct lane, lane, &rollout->lanes)
        mark_lane_steps_dirty(core, lane);
}

void mark_review_due(struct core *core, struct rollout *rollout)
{
    core->rollouts.review_due = rollout->review_due = true;
}

static void mark_neighbourly(struct core *core, struct lane *lane)
{
    mark_lane_dirty(core, lane);
    LIST_EACH(link, &lane->neighbourly)
        mark_step_dirty(core, CONTAINER_OF(link, struct step, neighbour_link));
}

/* Whether this target is in service may have changed, which matters where hosts are short. */
static void mark_shortages(struct core *core, const char *subcloud, const char *target)
{
    LISTING_FOREACH(watch, &core->rollouts.site_watches, subcloud) {
        struct lane *lane = CONTAINER_OF(watch, struct lane, watch);
        if (lane->conditions.shortage.minimum == 0)
            continue;
        mark_lane_dirty(core, lane);
        mark_unless_at_rest(core, index_find(&lane->steps, target));
    }
}

void mark_audit_dirty(struct core *core, const struct audit *audit)
{
    const char *subcloud = audit->subcloud->name, *target = target_key(audit_target(audit));
    LISTING_FOREACH(listing, &core->rollouts.watches, audit->name) {
        const struct watch *watch = CONTAINER_OF(listing, struct watch, listing);
        struct lane *lane = index_find(&watch->rollout->lanes, subcloud);
        if (lane)
            mark_unless_at_rest(core, index_find(&lane->steps, target));
        if (lane && watch->is_gate)
            mark_neighbourly(core, lane);
    }
    mark_shortages(core, subcloud, target);
}

void mark_target_dirty(struct core *core, const struct target *target)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        struct lane *lane = index_find(&rollout->lanes, target->subcloud->name);
        if (!lane)
            continue;
        mark_unless_at_rest(core, index_find(&lane->steps, target_key(target)));
        mark_neighbourly(core, lane);
    }
}

void mark_lanes_dirty(struct core *core, const char *subcloud)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        struct lane *lane = index_find(&rollout->lanes, subcloud);
        if (lane)
            mark_lane_steps_dirty(core, lane);
    }
}

void mark_neighbours_dirty(struct core *core, const struct step *step)
{
    mark_shortages(core, step->lane->name, step->name);
    LISTING_FOREACH(watch, &core->rollouts.site_watches, step->lane->name)
        mark_neighbourly(core, CONTAINER_OF(watch, struct lane, watch));
}

void mark_heeding_steps_dirty(struct core *core, const struct step *step)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        if (rollout_heeds(rollout, step->lane->rollout))
            mark_unless_at_rest(core, rollout_step_like(rollout, step));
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

static void queue_standing(struct core *core, struct rollout *standing)
{
    if (!list_is_linked(&standing->enforce.link))
        list_append(&core->enforcement.dirty, &standing->enforce.link);
    enforce_soon(core);
}

static void mark_enforced_target(struct core *core, struct rollout *standing, const char *subcloud,
                                 const char *target)
{
    if (!text_equal(standing->enforce.rest_after, "")) /* Else all of them are marked. */
        enforce_marks_add(&standing->enforce, subcloud, target);
    queue_standing(core, standing);
}

void mark_enforcement_dirty(struct core *core, const struct target *target, const char *check)
{
    struct rollout *standing = rollouts_find_standing(core, check);
    if (standing)
        mark_enforced_target(core, standing, target->subcloud->name, target_key(target));
}

void mark_enforced_step_dirty(struct core *core, const struct step *step)
{
    if (rollout_is_standing(step->lane->rollout))
        mark_enforced_target(core, step->lane->rollout, step->lane->name, step->name);
}

void mark_standing_dirty(struct core *core, struct rollout *standing)
{
    xstrset(&standing->enforce.rest_after, "");
    queue_standing(core, standing);
}

void mark_succession_dirty(struct core *core)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.all) {
        if (rollout->stored.drained > 0)
            enforce_soon(core);
    }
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

void mark_target_deleted(struct core *core, const struct target *target)
{
    mark_target_dirty(core, target);
    INDEX_FOREACH(const struct rollout, standing, &core->rollouts.standing) {
        const struct step *step = rollout_step(standing, target);
        if (step)
            mark_enforced_step_dirty(core, step);
    }
    if (core->rollouts.standing.count > 0)
        enforce_soon(core); /* Those that are left may prove a spec. */
}
