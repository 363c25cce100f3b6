#include "core/apply/rollouts.h"

#include "core/audit/findings.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/engine.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/step.h"
#include "core/rollout/target.h"

static void set_listed(struct index *index, struct rollout *rollout, bool listed)
{
    if (listed && !index_find(index, rollout->name))
        index_add(index, rollout);
    else if (!listed && index_find(index, rollout->name))
        index_remove(index, rollout);
}

static void forget_rollout(struct core *core, struct rollout *rollout)
{
    INDEX_FOREACH(struct lane, lane, &rollout->lanes)
        timers_cancel(&core->timers, &lane->timer);
    timers_cancel(&core->timers, &rollout->timer);
    set_listed(&core->rollouts.live, rollout, false);
    set_listed(&core->rollouts.standing, rollout, false);
    index_remove(&core->rollouts.all, rollout);
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (step_has_target_in_hand(step))
                step_vacate_target(core, step);
        }
    }
    rollout_free(rollout);
}

void rollouts_fini(struct core *core)
{
    for (struct rollout *rollout; (rollout = index_last(&core->rollouts.all));)
        forget_rollout(core, rollout);
    index_fini(&core->rollouts.all);
    index_fini(&core->rollouts.live);
    index_fini(&core->rollouts.standing);
}

/* A restart must not cut a delay short, nor a stepped clock stretch it. */
static void load_step(struct core *core, struct step *step)
{
    struct lane *lane = step->lane;
    int64_t delay_ms = lane->rollout->stored.policy.delay_ms;
    int64_t rested_wall_ms = step->stored.finished_wall_ms + delay_ms;
    if (step->stored.touched && rested_wall_ms > lane->rest.wall_ms)
        lane->rest = deadline_load(core, rested_wall_ms, delay_ms);
    step_resume(core, step);
}

static bool differs_only_in_end(json_t *old, json_t *body)
{
    json_t *a = json_copy(old), *b = json_copy(body);
    json_object_del(a, "ended_at");
    json_object_del(b, "ended_at");
    bool same = json_equal(a, b);
    json_decref(a);
    json_decref(b);
    return same;
}

static void put_rollout(struct core *core, struct rollout *rollout, const char *name, json_t *body)
{
    bool was_enforcing = rollout && !rollout->stored.aborted;
    /* A standing rollout opens and ends with each heal, which concerns none of its other lanes. */
    bool is_routine =
        rollout && rollout->stored.enforces && differs_only_in_end(rollout->stored.json, body);
    if (rollout) {
        rollout_decode(rollout, body);
    } else {
        rollout = rollout_new(name, body);
        index_add(&core->rollouts.all, rollout);
    }
    bool stands = rollout_is_standing(rollout);
    set_listed(&core->rollouts.standing, rollout, stands);
    set_listed(&core->rollouts.live, rollout, true); /* Until a review finds that it has ended. */
    core->rollouts.review_due = core->rollouts.slots_due = true;
    if (!is_routine)
        rollout_mark_dirty(core, rollout);
    if (stands && !was_enforcing)
        mark_all_enforcement_dirty(core);
}

static void delete_step(struct core *core, struct rollout *rollout, const char *subcloud,
                        const char *name)
{
    const struct lane *lane = index_find(&rollout->lanes, subcloud);
    struct step *step = lane ? index_find(&lane->steps, name) : NULL;
    struct lane *emptied = step ? rollout_remove_step(step) : NULL;
    if (!emptied)
        return;
    timers_cancel(&core->timers, &emptied->timer);
    lane_free(emptied);
}

static void put_step(struct core *core, struct rollout *rollout, const char *subcloud_name,
                     const char *name, json_t *body)
{
    struct step *step = rollout_put_step(rollout, subcloud_name, name, body);
    if (core->phase == CORE_LOADING)
        load_step(core, step);
    if (!step_has_target_in_hand(step))
        step_vacate_target(core, step);
    mark_lane_dirty(core, step->lane);
    if (step_is_over(step))
        mark_lanes_dirty(core, subcloud_name); /* Enforcement may have been waiting for it. */
    if (step->state == STEP_COMPLETE)
        mark_succession_dirty(core);
    struct subcloud *subcloud = index_find(&core->fleet.subclouds, subcloud_name);
    if (subcloud && rollout->stored.enforces) {
        mark_enforcement_dirty(core, subcloud);
        const struct host *host = index_find(&subcloud->hosts, name);
        findings_follow_step(core, host ? &host->target : &subcloud->target);
    }
}

void rollouts_apply(struct core *core, const char *name, const char *subcloud,
                    const char *step_name, json_t *body)
{
    struct rollout *rollout = index_find(&core->rollouts.all, name);
    if (!subcloud && body)
        put_rollout(core, rollout, name, body);
    else if (!subcloud)
        forget_rollout(core, rollout);
    else if (body)
        put_step(core, rollout, subcloud, step_name, body);
    else
        delete_step(core, rollout, subcloud, step_name);
}
