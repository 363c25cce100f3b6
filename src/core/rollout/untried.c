#include "core/rollout/untried.h"

#include <string.h>

#include "core/model/dirty.h"
#include "core/rollout/target.h"

static bool is_fixing(const struct step *step, const char *check)
{
    return (step->activity == ACTIVITY_COMMITTING || step->activity == ACTIVITY_FIXING) &&
           step->stage == STAGE_CHECK && step_task(step) &&
           strcmp(step_task(step)->check, check) == 0;
}

/* A verdict may be unknown for a moment, and a watch may report in sync before the fix has ended.
 * Neither must free the step's place. */
static bool may_need_fix(const struct core *core, const struct step *step, const char *check)
{
    if (is_fixing(step, check))
        return true;
    const struct target *target = step_target(core, step);
    const struct audit *audit = target ? task_audit(target, &(struct task){.check = check}) : NULL;
    return audit && (audit->status != STATUS_IN_SYNC || step->lane->rollout->stored.force);
}

/* What the waves count the step as. */
static const char *place_name(const struct step *step)
{
    return waves_count_hosts(step->lane->rollout) ? step->label : step->lane->name;
}

/* Returns whether the step tries any. */
static bool add_trier(const struct core *core, json_t *untried, const struct step *step)
{
    bool tries = false;
    const char *check;
    json_t *triers;
    json_object_foreach(untried, check, triers) {
        if (json_list_has(step->trial.fixed_checks, check) || may_need_fix(core, step, check)) {
            json_put_flag(triers, place_name(step), true);
            tries = true;
        }
    }
    return tries;
}

static void strike_off(json_t *untried, const struct step *kept)
{
    for (size_t i = 0; i < json_array_size(kept->trial.fixed_checks); i++)
        json_object_del(untried, json_string_value(json_array_get(kept->trial.fixed_checks, i)));
}

static json_t *list_untried(const struct core *core, const struct rollout *rollout)
{
    json_t *untried = json_object();
    for (size_t i = 0; i < rollout->task_count; i++)
        json_put(untried, rollout->tasks[i].check, json_object());
    for (size_t i = 0; json_object_size(untried) > 0 && i < rollout->lanes.count; i++) {
        const struct lane *lane = index_at(&rollout->lanes, i);
        INDEX_FOREACH(struct step, step, &lane->steps) {
            if (step->state == STEP_COMPLETE &&
                step->trial.generation == rollout->stored.generation)
                strike_off(untried, step);
            else if (step_has_target_in_hand(step) && !step_is_over(step))
                step->tries_untried = add_trier(core, untried, step);
        }
    }
    return untried;
}

static size_t count_triers(json_t *untried)
{
    size_t count = 0;
    const char *check;
    json_t *triers;
    json_object_foreach(untried, check, triers)
        count += json_object_size(triers);
    return count;
}

static bool needs_untried(const struct core *core, const struct step *step)
{
    const char *check;
    json_t *triers;
    json_object_foreach(step->lane->rollout->untried, check, triers) {
        if (may_need_fix(core, step, check))
            return true;
    }
    return false;
}

void untried_notice(const struct core *core, struct step *step)
{
    struct rollout *rollout = step->lane->rollout;
    bool is_trying = step_has_target_in_hand(step) && !step_is_over(step);
    bool tries = json_object_size(rollout->untried) > 0 &&
                 (is_trying || step->state == STEP_COMPLETE) &&
                 (step_has_tried_untried(step) || (is_trying && needs_untried(core, step)));
    if (tries || step->tries_untried)
        rollout->untried_is_known = false;
    step->tries_untried = tries;
}

void untried_review(struct core *core, struct rollout *rollout)
{
    if (rollout->untried_is_known)
        return;
    rollout->untried_is_known = true;
    bool applies = rollout->stored.policy.waves && rollout->wave > 0 &&
                   json_array_size(rollout->stored.checks) > 1;
    json_t *untried = applies ? list_untried(core, rollout) : NULL;
    bool frees_any = json_object_size(untried) < json_object_size(rollout->untried) ||
                     count_triers(untried) < count_triers(rollout->untried);
    json_decref(rollout->untried);
    rollout->untried = untried;
    if (frees_any)
        mark_rollout_steps_dirty(core, rollout);
}

const char *untried_obstacle(const struct core *core, const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    if (json_object_size(rollout->untried) == 0 || step_heals(step) || step->stored.touched)
        return NULL;
    const char *check;
    json_t *triers;
    json_object_foreach(rollout->untried, check, triers) {
        if (json_object_size(triers) > 0 && json_object_size(triers) >= rollout->untried_limit &&
            !json_object_get(triers, place_name(step)) && may_need_fix(core, step, check))
            return check;
    }
    return NULL;
}

void untried_note_start(const struct core *core, struct step *step)
{
    step->tries_untried = add_trier(core, step->lane->rollout->untried, step);
}

bool step_has_tried_untried(const struct step *step)
{
    const json_t *fixed = step->trial.fixed_checks;
    for (size_t i = 0; i < json_array_size(fixed); i++) {
        if (json_object_get(step->lane->rollout->untried,
                            json_string_value(json_array_get(fixed, i))))
            return true;
    }
    return false;
}
