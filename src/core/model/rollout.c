#include "core/model/rollout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/model/state.h"

#define TASKS_PER_LOOK 8 /* So many more tasks make a look at a step take twice as long. */

const char *const rollout_state_names[] = {"running", "paused",  "complete",
                                           "failed",  "aborted", NULL};
const char *const step_state_names[] = {"pending", "deferred", "running", "soaking", "complete",
                                        "failed",  "undone",   "skipped", NULL};
const char *const stage_names[] = {"check", "before", "reboot", "after", "undo", NULL};

const char *rollout_id(const struct rollout *rollout)
{
    return rollout->name + strspn(rollout->name, "0");
}

uint64_t rollouts_next_id(const struct core *core)
{
    const struct rollouts *rollouts = &core->rollouts;
    const struct rollout *last = index_last(&rollouts->all);
    uint64_t id = last ? strtoull(last->name, NULL, 10) + 1 : 1;
    return id > rollouts->least_id ? id : rollouts->least_id;
}

struct phrase rollouts_next_name(const struct core *core)
{
    struct phrase name;
    snprintf(name.text, sizeof(name.text), "%010" PRIu64, rollouts_next_id(core));
    return name;
}

bool rollout_is_automatic(const struct rollout *rollout)
{
    return rollout->stored.automatic;
}

bool rollout_has_open_failures(const struct rollout *rollout)
{
    /* A soak outlives an abort, and may yet leave its host broken. */
    if (rollout->stored.aborted)
        return rollout_sees_steps_through(rollout) &&
               rollout->counts[STEP_FAILED] > rollout->stored.dismissed;
    return rollout->failures + rollout->lapses > 0 && !rollout->stored.retried;
}

void rollout_put_abort(json_t *record, const struct rollout *rollout)
{
    json_put_flag(record, "aborted", true);
    json_put_int(record, "dismissed", (int64_t)rollout->counts[STEP_FAILED]);
    json_object_del(record, "drained");
}

const struct rollout *check_standing_rollout(const struct core *core, const struct check *check)
{
    return check->spec.enforce ? rollouts_find_standing(core, check->name) : NULL;
}

struct rollout *rollouts_find_standing(const struct core *core, const char *check)
{
    LISTING_FOREACH(listing, &core->rollouts.watches, check) {
        struct rollout *rollout = CONTAINER_OF(listing, struct watch, listing)->rollout;
        if (rollout_is_standing(rollout) && rollout_fixes(rollout, check))
            return rollout;
    }
    return NULL;
}

static bool share_a_check(const struct rollout *a, const struct rollout *b)
{
    const struct rollout *fewer = a->task_count < b->task_count ? a : b;
    for (size_t i = 0; i < fewer->task_count; i++) {
        if (rollout_fixes(fewer == a ? b : a, fewer->tasks[i].check))
            return true;
    }
    return false;
}

bool rollout_heeds(const struct rollout *rollout, const struct rollout *other)
{
    const struct rollout_record *stored = &rollout->stored;
    if (stored->enforces && other != rollout && !rollout_is_standing(other) &&
        share_a_check(rollout, other))
        return true;
    return (stored->undoes && text_equal(stored->undoes, other->name)) ||
           (stored->undone_by && text_equal(stored->undone_by, other->name));
}

size_t rollout_step_cost(const struct rollout *rollout)
{
    return 1 + rollout->task_count / TASKS_PER_LOOK;
}

bool rollout_is_standing(const struct rollout *rollout)
{
    return rollout->stored.enforces && !rollout->stored.superseded;
}

bool rollout_has_ended(const struct rollout *rollout)
{
    return rollout->stored.ended ||
           (rollout->state >= ROLLOUT_COMPLETE && !rollout_has_work_left(rollout));
}

bool rollout_is_routine(const struct rollout *rollout)
{
    bool is_stopped = rollout_is_standing(rollout) && rollout->stored.aborted;
    return rollout_has_ended(rollout) && rollout_is_automatic(rollout) && !is_stopped &&
           !rollout_has_open_failures(rollout);
}

void rollouts_count(const struct core *core, size_t by_state[ROLLOUT_STATE_COUNT])
{
    memset(by_state, 0, ROLLOUT_STATE_COUNT * sizeof(*by_state));
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.all)
        by_state[rollout->state] += rollout->state != ROLLOUT_FAILED || !rollout->stored.retried;
}

const struct rollout *rollout_find(const struct core *core, const char *id, struct error *err)
{
    INDEX_FOREACH(struct rollout, rollout, &core->rollouts.all) {
        if (strcmp(rollout_id(rollout), id) == 0)
            return rollout;
    }
    error_as(err, ERROR_NOT_FOUND, "there is no rollout \"%.40s\"; see `muster rollout list`", id);
    return NULL;
}

const struct step *rollout_step(const struct rollout *rollout, const struct target *target)
{
    const struct lane *lane = index_find(&rollout->lanes, target->subcloud->name);
    return lane ? index_find(&lane->steps, target_key(target)) : NULL;
}

struct step *rollout_step_like(const struct rollout *rollout, const struct step *step)
{
    const struct lane *lane = index_find(&rollout->lanes, step->lane->name);
    return lane ? index_find(&lane->steps, step->name) : NULL;
}

struct step *step_undo_source(const struct core *core, const struct step *step)
{
    const struct rollout *source =
        index_find(&core->rollouts.all, step->lane->rollout->stored.undoes);
    return source ? rollout_step_like(source, step) : NULL;
}

bool step_left_change(const struct step *step)
{
    return trial_left_change(&step->trial) || (!step->trial.id && step->stored.fixed_at);
}

bool step_left_drained(const struct step *step)
{
    return step->trial.before_ran || step->trial.after_failed;
}

const char *step_why_no_undo(const struct step *step)
{
    if (!step->host)
        return "it was changed through its own API, which keeps no copies";
    if (!step->trial.id && step->stored.fixed_at)
        return "it has drifted since it was changed, so its copies are out of date";
    return step->trial.id ? step->trial.unsaved : "it was changed before Muster saved copies";
}

bool rollout_fixes(const struct rollout *rollout, const char *check)
{
    return json_object_get(rollout->check_set, check) != NULL;
}

bool rollout_may_fix(const struct rollout *rollout)
{
    return !rollout->stored.aborted && !rollout->stored.paused && !rollout->pause_proposed &&
           !rollout->held;
}

bool rollout_sees_steps_through(const struct rollout *rollout)
{
    const struct policy *policy = &rollout->stored.policy;
    return policy->undo || policy->soak_ms || policy->before || policy->after;
}

bool rollout_has_phases(const struct rollout *rollout)
{
    return rollout->task_count > json_array_size(rollout->stored.checks);
}

bool rollout_has_waves(const struct rollout *rollout)
{
    return rollout->stored.policy.waves || rollout->stored.canary;
}

bool waves_count_hosts(const struct rollout *rollout)
{
    return rollout->lanes.count == 1;
}

size_t rollout_count_unfinished(const struct rollout *rollout)
{
    const size_t *counts = rollout->counts;
    return counts[STEP_PENDING] + counts[STEP_DEFERRED] + counts[STEP_RUNNING] +
           counts[STEP_SOAKING];
}

bool rollout_has_work_left(const struct rollout *rollout)
{
    return rollout_count_unfinished(rollout) > 0;
}

size_t rollout_failure_budget(const struct rollout *rollout)
{
    size_t steps = 0;
    for (size_t state = 0; state < STEP_SKIPPED; state++)
        steps += rollout->counts[state];
    return share_rounded_down(rollout->stored.policy.max_failures, steps);
}

const struct task *step_task(const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    return step->position < rollout->task_count ? &rollout->tasks[step->position] : NULL;
}

bool step_is_over(const struct step *step)
{
    return step->stored.state >= STEP_COMPLETE;
}

bool step_is_waiting(const struct step *step)
{
    return step->activity == ACTIVITY_IDLE && !step->proposed && !step_is_over(step);
}

bool step_is_at_rest(const struct step *step)
{
    return step_is_over(step) && step->activity == ACTIVITY_IDLE && !step->proposed;
}

bool step_is_on_trial(const struct step *step)
{
    return step->fixed && step->lane->rollout->stored.mode != FIX_MODE_PRESTAGE;
}

bool step_is_undoing(const struct step *step)
{
    return step->trial.end != TRIAL_GOES_ON || step->lane->rollout->stored.undoes;
}

bool step_heals(const struct step *step)
{
    return step->stored.heals && step->lane->rollout->stored.proven;
}

int64_t step_soak_ms(const struct step *step)
{
    return step_heals(step) && step->stored.drifted ? 0
                                                    : step->lane->rollout->stored.policy.soak_ms;
}

bool step_may_start(const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    const struct rollout_record *stored = &rollout->stored;
    if (!step_heals(step))
        return rollout_may_fix(rollout);
    return !stored->aborted && !rollout->held && (!stored->paused || stored->still_heals);
}

bool step_may_go_on(const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    /* It got its place from waves that have since started again. */
    if (!step->fixed && step->trial.generation != rollout->stored.generation)
        return false;
    bool has_begun = step->fixed && rollout_sees_steps_through(rollout);
    return has_begun ? !rollout->stored.aborted : step_may_start(step);
}

bool step_has_target_in_hand(const struct step *step)
{
    return step->activity != ACTIVITY_IDLE || (step->trial.leased && !step_is_over(step));
}

void step_rewind_to_check(struct step *step, const char *check)
{
    const struct rollout *rollout = step->lane->rollout;
    for (size_t i = rollout->task_count; i-- > 0;) {
        if (text_equal(rollout->tasks[i].check, check))
            step->position = i;
    }
}

bool target_is_worked_on(const struct target *target)
{
    return target->step && target->step->has_slot;
}

bool lane_is_active(const struct lane *lane)
{
    return list_is_linked(&lane->active_link);
}

bool lane_is_half_done(const struct lane *lane)
{
    return lane->counts.half_done > 0;
}

bool lane_claims_slot(const struct lane *lane)
{
    return lane->wants_slot && lane->may_start;
}

void enforce_marks_add(struct enforce_marks *marks, const char *subcloud, const char *target)
{
    char *key = xasprintf("%s/%s", subcloud, target);
    if (!marks->targets)
        marks->targets = json_object();
    json_put_flag(marks->targets, key, true);
    free(key);
}

void enforce_marks_clear(struct enforce_marks *marks)
{
    list_remove(&marks->link);
    json_set_ref(&marks->targets, NULL);
    xstrset(&marks->rest_after, NULL);
}
