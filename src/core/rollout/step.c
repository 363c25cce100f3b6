#include "core/rollout/step.h"

#include <stdlib.h>
#include <string.h>

#include "core/health/heartbeat.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/baseline.h"
#include "core/rollout/blocker.h"
#include "core/rollout/fix.h"
#include "core/rollout/pin.h"
#include "core/rollout/soak.h"
#include "core/rollout/step_commit.h"
#include "core/rollout/step_detail.h"
#include "core/rollout/step_end.h"
#include "core/rollout/step_fixes.h"
#include "core/rollout/step_gates.h"
#include "core/rollout/step_lease.h"
#include "core/rollout/step_slot.h"
#include "core/rollout/step_wait.h"
#include "core/rollout/target.h"
#include "core/rollout/undo.h"

#define AWAITED_RECHECK_MS SECOND_MS   /* While a deadline is put off for a host that may redial. */
#define NOT_STARTED_RETRY_MS SECOND_MS /* The pause after a fix that the agent did not start. */

void step_start(struct core *core, struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    const struct target *target = step_target(core, step);
    bool lost = step_is_lost_between_phases(core, step);
    const struct audit *audit = lost ? task_audit(target, step_task(step)) : NULL;
    step->fixed = step_is_retried(step) || step->trial.leased;
    step_begin(core, step, ACTIVITY_CHECKING);
    step_take_slot(step);
    step->lease.deferred_ms = 0;
    step->trial.wave = rollout->wave;
    step->trial.generation = rollout->stored.generation;
    step->deadline_ms = core->now.mono_ms + (audit ? fix_timeout_ms(audit) : UNFIXED_WAIT_MS);
    step->fix_ticket = core->last_request;

    if (rollout->stored.undoes) {
        undo_adopt_trial(core, step);
    } else if ((step->stored.at_gate && step_task(step)) || lost) {
        step_enter_gates(core, step, target);
    } else {
        step_begin_task(core, step, target);
        if (rollout->stored.policy.undo && !step->trial.id)
            baseline_request(core, step, target);
    }
}

/* The wall clock may have been set while we were away, so a fix gets all its time again. */
void step_resume(struct core *core, struct step *step)
{
    const struct step_record *stored = &step->stored;
    step->lease = (struct step_lease){.after_outage = true, .confirmed_ms = core->now.mono_ms};
    if (stored->state == STEP_SOAKING) {
        soak_resume(core, step);
    } else if (stored->state == STEP_RUNNING && stored->fix_id) {
        step_begin(core, step, ACTIVITY_FIXING);
        step_take_slot(step);
        step->has_used_slot = true;
        step->stage = stored->stage;
        step->fixed = stored->on_trial;
        step->deadline_ms = core->now.mono_ms + stored->fix_ms;
    } else if (stored->state == STEP_RUNNING ||
               (stored->state == STEP_FAILED && step->trial.undo_due)) {
        step_begin(core, step, ACTIVITY_UNDOING);
        step->fixed = true;
        step->deadline_ms = step_word_due_ms(core, step);
    }
    if (step->activity != ACTIVITY_IDLE)
        xstrset(&step->output, stored->output);
}

/* A step that is on trial when `rollout undo` is asked for is undone by its own rollout. */
static bool was_undone_on_recall(const struct core *core, const struct step *step)
{
    const struct step *source =
        step->blocker == BLOCKER_NOTHING_TO_UNDO ? step_undo_source(core, step) : NULL;
    return source && source->state == STEP_UNDONE;
}

void step_give_up(struct core *core, struct step *step)
{
    bool is_drained =
        step_owes_after(step) &&
        (step_is_between_phases(step) ? !step->stored.at_gate : !step->stored.touched);
    const struct target *target = step_target(core, step);
    bool is_undone = was_undone_on_recall(core, step);
    if ((is_undone || is_drained) && target && target_is_taken(target, step))
        return; /* Both need the target, and it is looked at again once that is free. */
    char *detail = step_detail(core, step);
    if (is_undone && !is_drained) {
        step_begin(core, step, ACTIVITY_LEAVING);
        step_complete(core, step, DETAIL_UNDONE);
    } else if ((step->trial.leased || is_drained) && target) {
        step_call_off(core, step, detail);
    } else {
        step_skip(core, step, detail);
    }
    free(detail);
}

/* "Never started" is believed only from the machine that was sent the fix: a clone would say the
 * same of one that ran on the original. An undo is safe to send again. */
static enum fix_outcome believed_outcome(const struct step *step, const struct target *target,
                                         enum fix_outcome outcome)
{
    const char *boot_id = target->host ? target->host->health.identity.boot_id : NULL;
    bool same_machine = text_equal(json_get_text(step->stored.json, "boot_id"), boot_id);
    bool is_doubted = outcome == FIX_NOT_STARTED && !same_machine && step->stage != STAGE_UNDO;
    return is_doubted ? FIX_INTERRUPTED : outcome;
}

/* An agent that is busy with a fix or a lease is free again by the end of those. */
static void follow_not_started(struct core *core, struct step *step)
{
    const struct rollout_record *rollout = &step->lane->rollout->stored;
    int64_t patience_ms = rollout->hook_timeout_ms + rollout->policy.confirm_within_ms;
    if (!step->declined_ms)
        step->declined_ms = core->now.mono_ms;
    if (step_is_on_trial(step) && core->now.mono_ms - step->declined_ms > patience_ms)
        step_fail(core, step, "it was changed, but its agent has started no further fix for %s",
                  duration_rough(patience_ms).text);
    else
        step_put_off_fix(core, step, NOT_STARTED_RETRY_MS);
}

void step_take_result(struct core *core, struct step *step, const struct fix_result *result)
{
    if (step->activity != ACTIVITY_FIXING || !text_equal(result->id, step->stored.fix_id))
        return;
    mark_step_dirty(core, step);
    xstrset(&step->polled.progress, NULL);
    const struct target *target = step_target(core, step);
    enum fix_outcome outcome = believed_outcome(step, target, result->outcome);
    step->interrupted = outcome == FIX_INTERRUPTED;
    bool ran = outcome != FIX_NOT_STARTED &&
               !(step->interrupted && step->lane->rollout->stored.mode == FIX_MODE_PRESTAGE);
    struct fix_result believed = *result;
    believed.outcome = outcome;
    if (ran) {
        step->declined_ms = 0;
        step_note_fix_ran(core, step, &believed);
    }

    if (step_is_undoing(step) && ran)
        undo_follow_result(core, step, &believed);
    else if (step_is_undoing(step))
        undo_put_off(core, step, NOT_STARTED_RETRY_MS);
    else if (ran)
        step_follow_result(core, step, target, &believed);
    else
        follow_not_started(core, step);
}

/* End a trial whose lease has run out, by the agent's word or by our own clock. */
static void review_lease(struct core *core, struct step *step, const struct target *target)
{
    if (lease_has_run_out(step) && step->activity == ACTIVITY_FIXING) {
        int64_t confirmed_ms = step->lease.confirmed_ms;
        step_note_fix_ran(core, step, NULL);
        step->lease.confirmed_ms = confirmed_ms;
    }
    if (!step->trial.leased)
        return;
    if (step->lease.news == LEASE_UNKNOWN)
        step_fail(core, step, "its agent has lost the step's lease, so it could not rescue itself");
    else if (lease_has_run_out(step) || deadline_has_passed(core, target, lease_ends_ms(step)))
        step_time_out(core, step, "%s",
                      target_is_in_touch(target) && !lease_is_proven(step)
                          ? DETAIL_NO_NEW_CONNECTION
                          : "it was out of touch for too long after its change (confirm_within)");
}

/* Audits judge by the present spec, so they can no longer prove an older one. A host that is only
 * drained has its place from the waves of the older one, and must not take the new spec there. */
static void review_spec(struct core *core, struct step *step, const struct target *target)
{
    bool soaks = step->activity == ACTIVITY_SOAKING;
    bool is_committed = step->activity == ACTIVITY_FIXING || step->activity == ACTIVITY_KEEPING;
    bool is_only_drained = step->trial.before_ran && !step->trial.changed;
    bool has_old_place =
        is_only_drained && step->trial.generation != step->lane->rollout->stored.generation;
    if (!soaks && (!(step->trial.leased || is_only_drained) || is_committed))
        return;
    if (step_is_recalled(core, step))
        step_call_off(core, step, "an operator has had the rollout undone");
    else if (has_old_place ||
             !text_equal(step_present_pin(core, step, target).text, step->trial.pin))
        step_call_off(core, step, "its checks changed while it was on trial");
}

static int64_t phase_deadline_ms(const struct step *step)
{
    int64_t since_ms = step->lease.deferred_ms;
    return since_ms ? since_ms + step->lane->rollout->stored.policy.confirm_within_ms : NEVER;
}

/* A host with a lease is on trial, and of no use to any other rollout. So it does not wait for ever
 * for a neighbour that has failed or is away, or for its own lock. */
static void await_next_phase(struct core *core, struct step *step, const struct target *target)
{
    struct step_lease *lease = &step->lease;
    if (step->state != STEP_DEFERRED)
        lease->deferred_ms = 0;
    else if (!lease->deferred_ms)
        lease->deferred_ms = core->now.mono_ms;
    if (!deadline_has_passed(core, target, phase_deadline_ms(step)))
        return;
    char *blocker = step_detail(core, step);
    step_time_out(core, step, "it could not go on to its next phase in time (confirm_within): %s",
                  blocker);
    free(blocker);
}

static void advance_trial(struct core *core, struct step *step, const struct target *target)
{
    switch (step->activity) {
    case ACTIVITY_CHECKING:
        step_decide_on_fix(core, step, target);
        break;
    case ACTIVITY_READYING:
        step_get_ready(core, step, target);
        break;
    case ACTIVITY_COMMITTING:
        step_send_committed(core, step, target);
        break;
    case ACTIVITY_FIXING:
        step_await_fix(core, step, target);
        break;
    case ACTIVITY_CONFIRMING:
        step_confirm_fix(core, step, target);
        break;
    case ACTIVITY_GATING:
        step_pass_gates(core, step, target);
        break;
    case ACTIVITY_SOAKING:
        soak_advance(core, step, target);
        break;
    case ACTIVITY_KEEPING:
        keep_advance(core, step, target);
        break;
    case ACTIVITY_IDLE: /* Between two phases, with a lease. */
        await_next_phase(core, step, target);
        break;
    case ACTIVITY_UNDOING:
    case ACTIVITY_UNDO_CONFIRMING:
    case ACTIVITY_UNDO_GATING:
    case ACTIVITY_LEAVING:
        break;
    }
}

static void follow_deletion(struct core *core, struct step *step)
{
    step->fixed |= step->activity == ACTIVITY_FIXING;
    if (step_is_over(step))
        step_release(core, step);
    else if (step->activity != ACTIVITY_IDLE)
        step_end_as_skipped(core, step, "the host was deleted");
}

static bool trial_goes_on(const struct step *step)
{
    return !step->proposed && !step_is_undoing(step);
}

static void advance_once(struct core *core, struct step *step)
{
    const struct target *target = step_target(core, step);
    if (step->activity == ACTIVITY_LEAVING) {
        step_release(core, step);
    } else if (!target) {
        follow_deletion(core, step);
    } else if (step_is_undoing(step)) {
        undo_advance(core, step, target);
    } else {
        review_lease(core, step, target);
        if (trial_goes_on(step))
            review_spec(core, step, target);
        if (trial_goes_on(step))
            advance_trial(core, step, target);
    }
}

static int64_t unless_past(const struct core *core, int64_t at_ms)
{
    return at_ms > core->now.mono_ms ? at_ms : NEVER;
}

static int64_t next_deadline_ms(const struct core *core, const struct step *step,
                                const struct target *target)
{
    const int64_t times_ms[] = {
        step->deadline_ms,   step->confirm_by_ms,
        step->retry_ms,      step->activity == ACTIVITY_CHECKING ? step->verdict_due_ms : NEVER,
        lease_ends_ms(step), phase_deadline_ms(step)};
    bool is_awaited = target && target->host && health_awaits_host(core, target->host);
    int64_t at_ms = is_awaited ? core->now.mono_ms + AWAITED_RECHECK_MS : NEVER;
    for (size_t i = 0; i < ARRAY_LEN(times_ms); i++)
        at_ms = min_ms(at_ms, unless_past(core, times_ms[i]));
    return at_ms;
}

int64_t step_advance(struct core *core, struct step *step)
{
    while (step_has_target_in_hand(step) && !step->proposed) {
        enum activity before = step->activity;
        advance_once(core, step);
        if (step->activity == before)
            break;
    }
    if (!step_has_target_in_hand(step))
        return NEVER;
    /* The lease is renewed even while a commit is slow. */
    const struct target *target = step_target(core, step);
    int64_t renew_ms = step->trial.leased ? lease_tend(core, step, target) : NEVER;
    return step->proposed ? renew_ms : min_ms(renew_ms, next_deadline_ms(core, step, target));
}

void step_excuse_busy_link(const struct core *core, const struct target *target)
{
    struct step *step = target->step;
    if (!target_is_worked_on(target) || step->activity == ACTIVITY_FIXING)
        return;
    INDEX_FOREACH(const struct audit, audit, &target->audits) {
        if (!audit->pending.request || audit_is_answered(audit, step->ticket))
            continue;
        int64_t due_ms = step_answer_due_ms(core, audit);
        step->deadline_ms = max_ms(step->deadline_ms, due_ms);
        step->verdict_due_ms = max_ms(step->verdict_due_ms, due_ms);
    }
}

void step_delay_fix(struct step *step, int64_t delay_ms)
{
    step->deadline_ms += delay_ms;
}

void step_take_progress(struct step *step, const char *progress)
{
    char clean[FIX_PROGRESS_BYTES_MAX + 1];
    text_clean(clean, sizeof(clean), progress, strlen(progress));
    xstrset(&step->polled.progress, *clean ? clean : NULL);
}
