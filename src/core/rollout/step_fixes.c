#include "core/rollout/step_fixes.h"

#include <stdlib.h>
#include <string.h>

#include "core/audit/explain.h"
#include "core/audit/schedule.h"
#include "core/model/state.h"
#include "core/rollout/baseline.h"
#include "core/rollout/blocker.h"
#include "core/rollout/fix.h"
#include "core/rollout/gate.h"
#include "core/rollout/proposal.h"
#include "core/rollout/step_commit.h"
#include "core/rollout/step_detail.h"
#include "core/rollout/step_end.h"
#include "core/rollout/step_gates.h"
#include "core/rollout/step_wait.h"
#include "core/rollout/target.h"

static bool is_last_phase(const struct task *task)
{
    return task->phase + 1 >= task->phases;
}

void step_begin_task(struct core *core, struct step *step, const struct target *target)
{
    while (step_task(step) && !task_audit(target, step_task(step)))
        step->position++;
    step->stage = STAGE_CHECK;
    if (step_task(step))
        step_await_audit(core, step, task_audit(target, step_task(step)), ACTIVITY_CHECKING);
    else if (step->fixed || step->stored.touched)
        step_finish_fixes(core, step, target);
    else if (step_owes_after(step))
        step_back(core, step); /* step_give_up() then sees to that hook. */
    else
        step_end_as_skipped(core, step, DETAIL_IN_SYNC);
}

static bool needs_fix(const struct step *step, const struct audit *audit)
{
    return step_task(step)->phase > 0 || audit->status == STATUS_OUT_OF_SYNC ||
           (step->lane->rollout->stored.force && audit->status == STATUS_IN_SYNC);
}

void step_put_off_fix(struct core *core, struct step *step, int64_t wait_ms)
{
    if (!step_is_on_trial(step)) {
        step_back(core, step);
        if (deadline_left_ms(core, step->lane->rest) < wait_ms)
            step->lane->rest = deadline_in(core, wait_ms);
        return;
    }
    if (step->stage == STAGE_BEFORE)
        step->stage = STAGE_CHECK;
    step->activity = step->stage == STAGE_CHECK ? ACTIVITY_CHECKING : ACTIVITY_READYING;
    step->ticket = core->last_request;
    step->verdict_due_ms = NEVER;
    step_retry_after(core, step, wait_ms);
}

static void fail_between_fixes(struct core *core, struct step *step)
{
    char *blocker = step_describe_fix_blocker(core, step), *next = step_name_next(step);
    step_time_out(core, step, "it was changed, but could not go on to %s in time: %s", next,
                  blocker);
    free(next);
    free(blocker);
}

static bool awaits_operator(const struct core *core, const struct step *step)
{
    return !step_may_go_on(step) || step_fix_blocker(core, step) == BLOCKER_SPEC_CHANGED;
}

/* A step on trial cannot send its next fix. It waits for an operator for as long as that takes, and
 * for its target until the deadline. */
static void wait_on_trial(struct core *core, struct step *step, const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    if (step_fix_blocker(core, step) == BLOCKER_SPEC_CHANGED)
        step_pause_for_change(core, step);
    if (step_is_stopped(core, step) && rollout_sees_steps_through(rollout)) {
        step_call_off(core, step, "the rollout was stopped before all its fixes had run");
    } else if (step_is_stopped(core, step)) {
        step_back(core, step);
    } else if (awaits_operator(core, step)) {
        step->paused = true;
    } else if (deadline_has_passed(core, target, min_ms(step->deadline_ms, step->verdict_due_ms))) {
        fail_between_fixes(core, step);
    }
}

/* Returns whether a step that was waiting for an operator may now go on. */
static bool take_resume(const struct core *core, struct step *step)
{
    if (!step->paused || awaits_operator(core, step))
        return false;
    step->paused = false;
    step->deadline_ms = core->now.mono_ms + UNFIXED_WAIT_MS;
    if (step->trial.leased)
        step->confirm_by_ms =
            core->now.mono_ms + step->lane->rollout->stored.policy.confirm_within_ms;
    return true;
}

/* An earlier fix may have restarted what the probe looks at, so the check gets the time of one more
 * audit to recover, but not what is left of `fix_timeout`. */
static void await_verdict(struct core *core, struct step *step, struct audit *audit)
{
    if (step->verdict_due_ms == NEVER && audit_is_answered(audit, step->ticket))
        step->verdict_due_ms = step_answer_due_ms(core, audit);
    if (step_take_retry_turn(core, step))
        reaudit(core, audit);
}

static bool has_its_audits(const struct step *step, const struct target *target,
                           const struct audit *audit)
{
    bool needs_baseline = step->lane->rollout->stored.policy.undo && !step->trial.id;
    return audit_is_answered(audit, step->ticket) &&
           (!needs_baseline || baseline_is_ready(step, target));
}

static bool hook_is_due(const struct step *step)
{
    return step->host && step->lane->rollout->stored.policy.before && !step->trial.before_ran;
}

/* Once the audit has answered, commit to the task's fix or pass over the task. */
void step_decide_on_fix(struct core *core, struct step *step, const struct target *target)
{
    const struct task *task = step_task(step);
    struct audit *audit = task_audit(target, task);
    bool may_fix = step_may_fix(core, step);
    bool answered = may_fix && audit && has_its_audits(step, target, audit);
    if (take_resume(core, step) || (may_fix && !audit)) {
        step->deadline_ms = core->now.mono_ms + UNFIXED_WAIT_MS;
        step_begin_task(core, step, target);
    } else if (answered && needs_fix(step, audit)) {
        step_commit_fix(core, step, target, hook_is_due(step) ? STAGE_BEFORE : STAGE_CHECK);
    } else if (answered && audit->status == STATUS_IN_SYNC) {
        step->position += task->phases ? task->phases : 1;
        step_begin_task(core, step, target);
    } else if (step_is_on_trial(step)) {
        if (may_fix)
            await_verdict(core, step, audit);
        else
            step->verdict_due_ms = NEVER;
        wait_on_trial(core, step, target);
    } else if (!may_fix || answered || core->now.mono_ms >= step->deadline_ms) {
        step_back(core, step);
    }
}

/* Neither a pause nor an abort may leave a host out of service, so `after` heeds only the host. */
static bool may_send(const struct core *core, const struct step *step, const struct target *target)
{
    if (step->stage == STAGE_AFTER)
        return target_takes_fixes(target);
    if (step->stage == STAGE_REBOOT)
        return step_may_fix(core, step);
    const struct audit *audit = task_audit(target, step_task(step));
    return audit && step_may_fix(core, step) && needs_fix(step, audit);
}

void step_get_ready(struct core *core, struct step *step, const struct target *target)
{
    take_resume(core, step);
    bool ready = may_send(core, step, target);
    if (!ready && step->stage == STAGE_REBOOT)
        wait_on_trial(core, step, target);
    else if (!ready && deadline_has_passed(core, target, step->deadline_ms))
        fail_between_fixes(core, step);
    else if (ready && core->now.mono_ms >= step->retry_ms)
        step_commit_fix(core, step, target, step->stage);
}

/* The commit took time, in which anything may have changed. */
void step_send_committed(struct core *core, struct step *step, const struct target *target)
{
    struct error err;
    if (!may_send(core, step, target))
        step_put_off_fix(core, step, 0);
    else if (step_send_fix(core, step, target, &err) == 0)
        step->activity = ACTIVITY_FIXING;
    else if (step->stage == STAGE_CHECK)
        step_fail(core, step, "%s cannot be fixed here: %s", step_task(step)->check, err.text);
    else
        step_fail(core, step, "%s cannot run here: %s", stage_words(step->stage), err.text);
}

void step_await_fix(struct core *core, struct step *step, const struct target *target)
{
    if (step_ask_about_fix(core, step, target) ||
        !deadline_has_passed(core, target, step->deadline_ms))
        return;
    bool of_check = step->stage == STAGE_CHECK;
    step_note_fix_ran(core, step, NULL);
    step_time_out(core, step, "no word of %s%s came before its deadline (fix_timeout)%s",
                  of_check ? "the fix of " : stage_words(step->stage),
                  of_check ? step_task(step)->check : "",
                  target_is_in_touch(target) ? "" : ", and it is offline");
}

/* The task's fix has ended without an error of its own. */
static void follow_fix(struct core *core, struct step *step, const struct target *target,
                       struct audit *audit)
{
    const struct task *task = step_task(step);
    const struct rollout *rollout = step->lane->rollout;
    bool awaits_reboot = step->stored.fix_reboot != REBOOT_NEVER && !step->interrupted;
    if (rollout->stored.mode == FIX_MODE_FINALIZE)
        audit_require_fresh(core, audit);
    if (rollout->stored.mode != FIX_MODE_WHOLE) {
        step->position += task->phases ? task->phases : 1;
        step_begin_task(core, step, target);
    } else if (is_last_phase(task) && awaits_reboot) {
        /* Its check may not be in sync until then, and is confirmed with the others. */
        audit_require_fresh(core, audit);
        step->position++;
        step_begin_task(core, step, target);
    } else if (is_last_phase(task)) {
        step_await_audit(core, step, audit, ACTIVITY_CONFIRMING);
        /* The other checks are audited beside that audit, so as to take no extra time. */
        if (step->position + 1 == rollout->task_count)
            step_require_fresh_checks(core, step, target);
    } else if (step->interrupted) {
        step_fail(core, step, "the agent stopped during %s%s, and no audit can tell how far it got",
                  task_phase_words(task).text, task->check);
    } else {
        step->position++;
        step_enter_gates(core, step, target);
    }
}

static void note_abort(struct core *core, struct step *step, const char *state_left)
{
    char detail[STEP_DETAIL_BYTES_MAX];
    char *text = xasprintf("the rollout was aborted during the fix of %s: %s",
                           step_task(step)->check, state_left ? state_left : "it was called off");
    text_clean(detail, sizeof(detail), text, strlen(text));
    free(text);
    step_record_event(core, step, "step-aborted", detail);
    step_end_as_skipped(core, step, detail);
}

static const char *reason_of(const struct fix_result *result)
{
    return result->error ? result->error : "no reason was given";
}

static void follow_check_result(struct core *core, struct step *step, const struct target *target,
                                const struct fix_result *result)
{
    const struct task *task = step_task(step);
    struct audit *audit = task_audit(target, task);
    bool ended_badly = result->outcome == FIX_FAILED || result->outcome == FIX_ABORTED;
    if (audit && (ended_badly || !is_last_phase(task)))
        audit_require_fresh(core, audit);
    if (result->outcome == FIX_ABORTED)
        note_abort(core, step, result->error);
    else if (result->outcome == FIX_FAILED)
        step_fail(core, step, "the fix of %s%s failed: %s", task_phase_words(task).text,
                  task->check, reason_of(result));
    else if (!audit)
        step_fail(core, step, "%s stopped applying to this host during its fix", task->check);
    else
        follow_fix(core, step, target, audit);
}

void step_follow_result(struct core *core, struct step *step, const struct target *target,
                        const struct fix_result *result)
{
    step_keep_output(step, result->output);
    if (step->stage == STAGE_CHECK)
        follow_check_result(core, step, target, result);
    else if (step->interrupted)
        step_fail(core, step, "the agent stopped during %s, and no audit can tell how far it got",
                  stage_words(step->stage));
    else if (result->outcome != FIX_DONE)
        step_fail(core, step, "%s failed: %s%s", stage_words(step->stage), reason_of(result),
                  step->trial.changed ? "" : "; no fix has run");
    else if (step->stage == STAGE_BEFORE)
        step_begin_task(core, step, target);
    else
        step_enter_gates(core, step, target);
}

/* Only a fresh audit is believed, whatever the fix said of itself. */
void step_confirm_fix(struct core *core, struct step *step, const struct target *target)
{
    const struct audit *audit = task_audit(target, step_task(step));
    bool judged = audit && audit->status != STATUS_UNKNOWN && audit->facts.request > step->ticket;
    if (judged && audit->status == STATUS_IN_SYNC) {
        step->position++;
        step_begin_task(core, step, target);
    } else if (!audit) {
        step_fail(core, step, "%s stopped applying to this host during its fix",
                  step_task(step)->check);
    } else if (judged || deadline_has_passed(core, target, step_confirm_deadline_ms(step))) {
        struct explanation known;
        audit_explain(audit, core->now, &known);
        (judged ? step_fail : step_time_out)(
            core, step, "%s, but %s %s: %s",
            step->interrupted ? "the agent stopped during the fix, which was interrupted"
                              : "the fix ended well",
            audit->name, judged ? "is still out of sync" : "could not be confirmed in time",
            known.reason);
    }
}
