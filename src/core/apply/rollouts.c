#include "core/apply/rollouts.h"

#include "core/audit/findings.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/engine.h"
#include "core/rollout/lane.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/step.h"
#include "core/rollout/target.h"
#include "core/rollout/wave.h"

static void set_standing(struct core *core, struct rollout *rollout, bool stands)
{
    struct index *standing = &core->rollouts.standing;
    if (stands && !index_find(standing, rollout->name))
        index_add(standing, rollout);
    else if (!stands && index_find(standing, rollout->name))
        index_remove(standing, rollout);
}

/* Other rollouts go by this one's record: those that heed it, and, as its failures keep hosts out
 * of service, those that are short of hosts. */
static void tell_others(struct core *core, const struct rollout *changed)
{
    INDEX_FOREACH(struct rollout, rollout, &core->rollouts.live) {
        if (!rollout_heeds(rollout, changed))
            continue;
        mark_rollout_steps_dirty(core, rollout);
        mark_review_due(core, rollout);
    }
    if (changed->failures + changed->lapses == 0)
        return;
    INDEX_FOREACH(struct listing, watch, &core->rollouts.site_watches)
        mark_lane_steps_dirty(core, CONTAINER_OF(watch, struct lane, watch));
}

static void forget_rollout(struct core *core, struct rollout *rollout)
{
    timers_cancel(&core->timers, &rollout->timer);
    set_standing(core, rollout, false);
    rollouts_set_live(core, rollout, false);
    index_remove(&core->rollouts.all, rollout);
    if (core->phase != CORE_FREEING)
        tell_others(core, rollout);
    INDEX_FOREACH(struct lane, lane, &rollout->lanes) {
        timers_cancel(&core->timers, &lane->timer);
        INDEX_FOREACH(struct step, step, &lane->steps) {
            timers_cancel(&core->timers, &step->timer);
            step->shares_target = true; /* So that the live rollouts decide. */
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
    json_decref(core->rollouts.freed_targets);
    json_set_ref(&core->enforcement.sets, NULL);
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
    bool was_proven = rollout && rollout->stored.proven;
    bool is_routine =
        rollout && rollout->stored.enforces && differs_only_in_end(rollout->stored.json, body);
    if (rollout) {
        rollout_decode(rollout, body);
    } else {
        rollout = rollout_new(name, body);
        index_add(&core->rollouts.all, rollout);
    }
    bool stands = rollout_is_standing(rollout);
    set_standing(core, rollout, stands);
    rollouts_set_live(core, rollout, true); /* Until a review finds that it has ended. */
    mark_review_due(core, rollout);
    if (!is_routine) {
        rollout_mark_dirty(core, rollout);
        tell_others(core, rollout);
    }
    if (!stands)
        enforce_marks_clear(&rollout->enforce);
    else if (!was_enforcing || (rollout->stored.proven && !was_proven && rollout->lapses > 0))
        mark_standing_dirty(core, rollout); /* A proven spec heals the hosts that had lapsed. */
    else if (!is_routine)
        hasten_enforcement(core); /* A resume may let the hosts' match prove its spec. */
}

static void delete_step(struct core *core, struct rollout *rollout, const char *subcloud,
                        const char *name)
{
    struct lane *lane = index_find(&rollout->lanes, subcloud);
    struct step *step = lane ? index_find(&lane->steps, name) : NULL;
    if (!step)
        return;
    mark_heeding_steps_dirty(core, step);
    mark_review_due(core, rollout);
    lane_forget_step(core, step);
    if (!rollout_remove_step(step)) {
        mark_lane_dirty(core, lane);
        return;
    }
    core->rollouts.group_slot_freed = true;
    timers_cancel(&core->timers, &lane->timer);
    wave_uncount_lane(lane);
    lane_free(lane);
}

static void put_step(struct core *core, struct rollout *rollout, const char *subcloud_name,
                     const char *name, json_t *body)
{
    const struct lane *lane = index_find(&rollout->lanes, subcloud_name);
    const struct step *old = lane ? index_find(&lane->steps, name) : NULL;
    bool was_open = old && !step_is_over(old), was_recurring = old && old->stored.recurring;
    struct step *step = rollout_put_step(rollout, subcloud_name, name, body);
    if (core->phase == CORE_LOADING)
        load_step(core, step);
    if (!step_has_target_in_hand(step))
        step_vacate_target(core, step);
    mark_step_dirty(core, step);
    if (step->state == STEP_COMPLETE)
        mark_succession_dirty(core);
    if (core->phase == CORE_LOADING)
        return; /* All else is marked anyway. */

    if (!was_open || step_is_over(step)) {
        mark_heeding_steps_dirty(core, step);
        mark_neighbours_dirty(core, step);
    }
    mark_enforced_step_dirty(core, step);
    struct subcloud *subcloud = index_find(&core->fleet.subclouds, subcloud_name);
    if (subcloud && step->stored.recurring != was_recurring) {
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
