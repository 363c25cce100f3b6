#include "core/rollout/step.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "core/audit/auto_fix_state.h"
#include "core/audit/explain.h"
#include "core/audit/schedule.h"
#include "core/health/heartbeat.h"
#include "core/model/dirty.h"
#include "core/model/event_recorder.h"
#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/fix.h"
#include "core/rollout/gate.h"
#include "core/rollout/proposal.h"
#include "core/rollout/step_detail.h"
#include "core/rollout/target.h"

#define NOT_STARTED_RETRY_MS SECOND_MS /* The pause after a fix that the agent did not start. */
#define UNFIXED_WAIT_MS MINUTE_MS      /* The deadline of a step with no fix under way. */

/* A step that waits for a closed gate, or for a verdict on its next check, audits that again. The
 * pause doubles between these bounds: a short wait ends promptly, and a long one costs little. */
#define REAUDIT_FIRST_MS 100
#define REAUDIT_MAX_MS (2 * SECOND_MS)

#define DETAIL_BYTES_MAX 1024 /* A step's detail is stored, so a longer one is cut short. */

static bool is_last_phase(const struct task *task)
{
    return task->phase + 1 >= task->phases;
}

static json_t *record_of(const struct step *step, enum step_state state)
{
    return json_pack("{ss sI sb sI}", "state", step_state_names[state], "position",
                     (json_int_t)step->position, "touched", step->stored.touched || step->fixed,
                     "started_wall_ms", (json_int_t)step->stored.started_wall_ms);
}

static void free_slot(struct core *core, struct step *step)
{
    step->activity = ACTIVITY_IDLE;
    step->fixed = step->paused = false;
    step->position = step->stored.position;
    xstrset(&step->polled.progress, NULL);
    xstrset(&step->output, NULL);
    step->lane->busy--;
    step_vacate_target(core, step);
    mark_lanes_dirty(core, step->lane->name); /* Another rollout may be waiting for this host. */
}

/* Propose the record with which the step gives up its slot. It keeps the slot until that is
 * committed, but the delay runs from now. */
static void propose_leaving(struct core *core, struct step *step, enum step_state state,
                            const char *detail)
{
    struct lane *lane = step->lane;
    json_t *record = record_of(step, state);
    if (detail)
        json_put_text(record, "detail", detail);
    if (state == STEP_FAILED && step->activity == ACTIVITY_GATING)
        json_put_flag(record, "at_gate", true);
    if (state == STEP_FAILED && step->output)
        json_put_text(record, "output", step->output);
    json_put_int(record, "finished_wall_ms", core->now.wall_ms);
    /* The clock is read in whole milliseconds, so one more makes sure of the whole delay. */
    if (lane->rollout->stored.delay_ms && (step->fixed || step->stored.touched))
        lane->rest = deadline_in(core, lane->rollout->stored.delay_ms + 1);
    step->activity = ACTIVITY_LEAVING;
    step_propose(core, step, record);
}

/* Go back to waiting, with the tasks so far done. */
static void step_back(struct core *core, struct step *step)
{
    if (step->stored.state == STEP_RUNNING || step->activity == ACTIVITY_GATING)
        propose_leaving(core, step, STEP_PENDING, NULL);
    else
        free_slot(core, step);
}

static void record_step_event(struct core *core, const struct step *step, const char *type,
                              const char *detail)
{
    char *entity = entity_named(step->lane->name, step->host);
    event_record(core, type, entity, "rollout %s: %s", rollout_id(step->lane->rollout), detail);
    free(entity);
}

PRINTF_LIKE(3, 4)
static void fail_step(struct core *core, struct step *step, const char *format, ...)
{
    char detail[DETAIL_BYTES_MAX];
    va_list args;
    va_start(args, format);
    text_vprintf_clean(detail, sizeof(detail), format, args);
    va_end(args);

    struct rollout *rollout = step->lane->rollout;
    size_t failures = rollout->counts[STEP_FAILED] + ++rollout->failures_proposed;
    bool is_canary = rollout->stored.canary && !rollout->canary_passed;
    if (is_canary || failures > rollout->stored.forgiven + rollout->stored.max_failures)
        rollout_propose_pause(core, rollout, "%s%s failed: %s", is_canary ? "the canary " : "",
                              step->label, detail);
    record_step_event(core, step, "step-failed", detail);
    const struct target *target = step_target(core, step);
    struct audit *audit = target && step_task(step) ? task_audit(target, step_task(step)) : NULL;
    bool in_vain =
        audit && step->activity == ACTIVITY_CONFIRMING && audit->status == STATUS_OUT_OF_SYNC;
    if (audit && auto_fix_note_failure(core, audit, detail, in_vain))
        audit_refresh(core, audit);
    propose_leaving(core, step, STEP_FAILED, detail);
}

static void complete_step(struct core *core, struct step *step, const char *detail)
{
    record_step_event(core, step, "step-complete", detail);
    propose_leaving(core, step, STEP_COMPLETE, detail);
}

static void note_abort(struct core *core, struct step *step, const char *state_left)
{
    char detail[DETAIL_BYTES_MAX];
    char *text = xasprintf("the rollout was aborted during the fix of %s: %s",
                           step_task(step)->check, state_left ? state_left : "it was called off");
    text_clean(detail, sizeof(detail), text, strlen(text));
    free(text);
    record_step_event(core, step, "step-aborted", detail);
    propose_leaving(core, step, STEP_SKIPPED, detail);
}

void step_skip(struct core *core, struct step *step)
{
    json_t *record = record_of(step, STEP_SKIPPED);
    char *detail = step_detail(core, step);
    json_put_text(record, "detail", detail);
    free(detail);
    json_put_int(record, "finished_wall_ms",
                 step->stored.touched ? step->stored.finished_wall_ms : core->now.wall_ms);
    step_propose(core, step, record);
}

/* A step that waits for a verdict to turn asks again, sooner than the check's schedule would. */
static void reaudit_after(struct core *core, struct step *step, int64_t wait_ms)
{
    step->tries = 0;
    step->retry_ms = core->now.mono_ms + wait_ms;
}

static bool take_reaudit_turn(struct core *core, struct step *step)
{
    if (core->now.mono_ms < step->retry_ms)
        return false;
    step->retry_ms =
        core->now.mono_ms + backoff_ms(REAUDIT_FIRST_MS, REAUDIT_MAX_MS, ++step->tries + 1);
    return true;
}

static void reaudit(struct core *core, struct audit *audit)
{
    if (audit && !audit->pending.request)
        audit_soon(core, audit);
}

/* Wait for an audit that is asked for from now on, and for as long as it may take. */
static void await_audit(struct core *core, struct step *step, struct audit *audit,
                        enum activity activity)
{
    step->activity = activity;
    step->ticket = core->last_request;
    step->deadline_ms = max_ms(step->deadline_ms, step_answer_due_ms(core, audit));
    step->verdict_due_ms = NEVER;
    reaudit_after(core, step, REAUDIT_MAX_MS);
    if (activity == ACTIVITY_CHECKING)
        audit_soon(core, audit);
    else
        audit_require_fresh(core, audit);
}

static void enter_gates(struct core *core, struct step *step, const struct target *target)
{
    step->activity = ACTIVITY_GATING;
    reaudit_after(core, step, REAUDIT_FIRST_MS);
    gates_require_fresh(core, step->lane->rollout, target);
    if (!step_task(step))
        step->deadline_ms =
            max_ms(step->deadline_ms, step_require_fresh_checks(core, step, target));
}

/* Turn to the task at `position`, or to the next that the target has. */
static void begin_task(struct core *core, struct step *step, const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    while (step->position < rollout->task_count && !task_audit(target, step_task(step)))
        step->position++;
    if (step->position < rollout->task_count)
        await_audit(core, step, task_audit(target, step_task(step)), ACTIVITY_CHECKING);
    else if (step->fixed || step->stored.touched)
        enter_gates(core, step, target);
    else
        propose_leaving(core, step, STEP_SKIPPED, DETAIL_IN_SYNC);
}

void step_start(struct core *core, struct step *step)
{
    const struct target *target = step_target(core, step);
    bool lost = step_is_lost_between_phases(core, step);
    const struct audit *audit = lost ? task_audit(target, step_task(step)) : NULL;
    step->fixed = step_is_retried(step);
    step->lane->busy++;
    step_occupy_target(core, step);
    step->deadline_ms = core->now.mono_ms + (audit ? fix_timeout_ms(audit) : UNFIXED_WAIT_MS);
    step->fix_ticket = core->last_request;
    if (step->stored.at_gate || lost)
        enter_gates(core, step, target);
    else
        begin_task(core, step, target);
}

/* The wall clock may have been set while we were away, so the fix gets all its time again. */
void step_resume(struct core *core, struct step *step)
{
    step->lane->busy++;
    step_occupy_target(core, step);
    step->activity = ACTIVITY_FIXING;
    step->fixed = step->stored.on_trial;
    step->deadline_ms = core->now.mono_ms + step->stored.fix_ms;
}

static bool needs_fix(const struct step *step, const struct audit *audit)
{
    return step_task(step)->phase > 0 || audit->status == STATUS_OUT_OF_SYNC ||
           (step->lane->rollout->stored.force && audit->status == STATUS_IN_SYNC);
}

static void commit_fix(struct core *core, struct step *step, const struct audit *audit)
{
    json_t *record = record_of(step, STEP_RUNNING);
    uint64_t high = rng_next(&core->rng), low = rng_next(&core->rng);
    json_put(record, "fix_id", json_sprintf("%016" PRIx64 "%016" PRIx64, high, low));
    json_put_int(record, "fix_ms", fix_timeout_ms(audit) + STEP_MARGIN_MS);
    json_put_flag(record, "on_trial", step->fixed);
    if (audit->host)
        json_put_text(record, "boot_id", audit->host->health.identity.boot_id);
    if (!step->stored.started_wall_ms)
        json_put_int(record, "started_wall_ms", core->now.wall_ms);
    step->activity = ACTIVITY_COMMITTING;
    step_propose(core, step, record);
}

/* The task's fix was never started. Audit again in `wait_ms`, and then decide afresh. */
static void put_off_fix(struct core *core, struct step *step, int64_t wait_ms)
{
    if (step_is_on_trial(step)) {
        step->activity = ACTIVITY_CHECKING;
        step->ticket = core->last_request;
        step->verdict_due_ms = NEVER;
        reaudit_after(core, step, wait_ms);
        return;
    }
    step_back(core, step);
    if (deadline_left_ms(core, step->lane->rest) < wait_ms)
        step->lane->rest = deadline_in(core, wait_ms);
}

/* Time during which the controller was away or stood still is not counted against the target. */
static bool is_past(const struct core *core, const struct target *target, int64_t deadline_ms)
{
    return core->now.mono_ms >= deadline_ms &&
           !(target->host && health_awaits_host(core, target->host));
}

static void fail_between_fixes(struct core *core, struct step *step)
{
    char *blocker = step_describe_fix_blocker(core, step);
    fail_step(core, step, "it was changed, but could not go on to %s%s in time: %s",
              task_phase_words(step_task(step)).text, step_task(step)->check, blocker);
    free(blocker);
}

static bool awaits_operator(const struct core *core, const struct step *step)
{
    return !rollout_may_fix(step->lane->rollout) ||
           step_fix_blocker(core, step) == BLOCKER_SPEC_CHANGED;
}

/* A step on trial cannot send its next fix. It waits for an operator for as long as that takes, and
 * for its target until the deadline. */
static void wait_on_trial(struct core *core, struct step *step, const struct target *target)
{
    if (step_fix_blocker(core, step) == BLOCKER_SPEC_CHANGED)
        step_pause_for_change(core, step);
    if (step->lane->rollout->stored.aborted) {
        step_back(core, step);
    } else if (awaits_operator(core, step)) {
        core->rollouts.slots_due |= !step->paused;
        step->paused = true;
    } else if (is_past(core, target, min_ms(step->deadline_ms, step->verdict_due_ms))) {
        fail_between_fixes(core, step);
    }
}

/* An earlier fix may have restarted what the probe looks at, so the check gets the time of one more
 * audit to recover, but not what is left of `fix_timeout`. */
static void await_verdict(struct core *core, struct step *step, struct audit *audit)
{
    if (step->verdict_due_ms == NEVER && audit_is_answered(audit, step->ticket))
        step->verdict_due_ms = step_answer_due_ms(core, audit);
    if (take_reaudit_turn(core, step))
        reaudit(core, audit);
}

/* ACTIVITY_CHECKING: once the audit has answered, commit to the task's fix or pass over the
 * task. */
static void decide_on_fix(struct core *core, struct step *step, const struct target *target,
                          struct audit *audit)
{
    const struct task *task = step_task(step);
    bool may_fix = step_may_fix(core, step);
    bool answered = may_fix && audit && audit_is_answered(audit, step->ticket);
    bool resumed = step->paused && !awaits_operator(core, step);
    if (resumed || (may_fix && !audit)) {
        step->paused = false;
        step->deadline_ms = core->now.mono_ms + UNFIXED_WAIT_MS;
        begin_task(core, step, target);
    } else if (answered && needs_fix(step, audit)) {
        commit_fix(core, step, audit);
    } else if (answered && audit->status == STATUS_IN_SYNC) {
        step->position += task->phases ? task->phases : 1;
        begin_task(core, step, target);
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

/* The commit took time, in which anything may have changed. */
static void send_fix(struct core *core, struct step *step, const struct audit *audit)
{
    if (!audit || !step_may_fix(core, step) || !needs_fix(step, audit)) {
        put_off_fix(core, step, 0);
        return;
    }
    struct error err;
    if (step_send_fix(core, step, audit, &err) < 0)
        fail_step(core, step, "%s cannot be fixed here: %s", audit->name, err.text);
    else
        step->activity = ACTIVITY_FIXING;
}

static void await_fix(struct core *core, struct step *step, const struct target *target)
{
    if (!step_ask_about_fix(core, step, target) && is_past(core, target, step->deadline_ms)) {
        step->fixed = true;
        fail_step(core, step, "no word of the fix of %s came before its deadline (fix_timeout)%s",
                  step_task(step)->check, target_is_in_touch(target) ? "" : ", and it is offline");
    }
}

/* The task's fix has ended without an error of its own. */
static void follow_fix(struct core *core, struct step *step, const struct target *target,
                       struct audit *audit)
{
    const struct task *task = step_task(step);
    const struct rollout_record *rollout = &step->lane->rollout->stored;
    if (rollout->mode == FIX_MODE_FINALIZE)
        audit_require_fresh(core, audit);
    if (rollout->mode != FIX_MODE_WHOLE) {
        step->position += task->phases ? task->phases : 1;
        begin_task(core, step, target);
    } else if (is_last_phase(task)) {
        await_audit(core, step, audit, ACTIVITY_CONFIRMING);
        /* The other checks are audited beside that audit, so as to take no extra time. */
        if (step->position + 1 == step->lane->rollout->task_count)
            step_require_fresh_checks(core, step, target);
    } else if (step->interrupted) {
        fail_step(core, step, "the agent stopped during %s%s, and no audit can tell how far it got",
                  task_phase_words(task).text, task->check);
    } else {
        step->position++;
        enter_gates(core, step, target);
    }
}

/* "Never started" is believed only from the machine that was sent the fix: a clone would say the
 * same of one that ran on the original. */
static enum fix_outcome believed_outcome(const struct step *step, const struct target *target,
                                         enum fix_outcome outcome)
{
    const char *boot_id = target->host ? target->host->health.identity.boot_id : NULL;
    bool same_machine = text_equal(json_get_text(step->stored.json, "boot_id"), boot_id);
    return outcome == FIX_NOT_STARTED && !same_machine ? FIX_INTERRUPTED : outcome;
}

void step_take_result(struct core *core, struct step *step, const struct fix_result *result)
{
    if (step->activity != ACTIVITY_FIXING || !text_equal(result->id, step->stored.fix_id))
        return;
    mark_lane_dirty(core, step->lane);
    xstrset(&step->polled.progress, NULL);
    const struct target *target = step_target(core, step);
    enum fix_outcome outcome = believed_outcome(step, target, result->outcome);
    step->interrupted = outcome == FIX_INTERRUPTED;
    if (outcome == FIX_NOT_STARTED ||
        (step->interrupted && step->lane->rollout->stored.mode == FIX_MODE_PRESTAGE)) {
        put_off_fix(core, step, NOT_STARTED_RETRY_MS);
        return;
    }
    step->fixed = true;
    step->fix_ticket = core->last_request;
    char output[FIX_OUTPUT_BYTES_MAX + 4];
    size_t length = result->output ? strlen(result->output) : 0;
    size_t kept = length < FIX_OUTPUT_BYTES_MAX ? length : FIX_OUTPUT_BYTES_MAX;
    text_clean_lines(output, sizeof(output), kept ? result->output + length - kept : "", kept);
    xstrset(&step->output, *output ? output : NULL);

    const struct task *task = step_task(step);
    struct audit *audit = task_audit(target, task);
    if (audit && (outcome == FIX_FAILED || outcome == FIX_ABORTED || !is_last_phase(task)))
        audit_require_fresh(core, audit);
    if (outcome == FIX_ABORTED)
        note_abort(core, step, result->error);
    else if (outcome == FIX_FAILED)
        fail_step(core, step, "the fix of %s%s failed: %s", task_phase_words(task).text,
                  task->check, result->error ? result->error : "no reason was given");
    else if (!audit)
        fail_step(core, step, "%s stopped applying to this host during its fix", task->check);
    else
        follow_fix(core, step, target, audit);
}

/* Only a fresh audit is believed, whatever the fix said of itself. */
static void confirm_fix(struct core *core, struct step *step, const struct target *target,
                        const struct audit *audit)
{
    bool judged = audit && audit->status != STATUS_UNKNOWN && audit->facts.request > step->ticket;
    if (judged && audit->status == STATUS_IN_SYNC) {
        step->position++;
        begin_task(core, step, target);
    } else if (!audit) {
        fail_step(core, step, "%s stopped applying to this host during its fix",
                  step_task(step)->check);
    } else if (judged || is_past(core, target, step->deadline_ms)) {
        struct explanation known;
        audit_explain(audit, core->now, &known);
        fail_step(core, step, "%s, but %s %s: %s",
                  step->interrupted ? "the agent stopped during the fix, which was interrupted"
                                    : "the fix ended well",
                  audit->name, judged ? "is still out of sync" : "could not be confirmed in time",
                  known.reason);
    }
}

static void fail_undone(struct core *core, struct step *step, const struct audit *audit,
                        size_t position)
{
    struct explanation known;
    audit_explain(audit, core->now, &known);
    step->position = position; /* Where a retry takes up. */
    step->activity = ACTIVITY_CONFIRMING;
    fail_step(core, step, "every fix ended well, but after the last, %s is out of sync: %s",
              audit->name, known.reason);
}

static void fail_at_gates(struct core *core, struct step *step, const struct audit *gate,
                          const struct audit *own)
{
    struct explanation known;
    if (gate || own)
        audit_explain(gate ? gate : own, core->now, &known);
    if (gate)
        fail_step(core, step, "the gate %s did not open before the deadline (fix_timeout): %s",
                  gate->name, known.reason);
    else if (own)
        fail_step(core, step,
                  "every fix ended well, but after the last, %s could not be confirmed in time: %s",
                  own->name, known.reason);
    else
        fail_step(core, step,
                  "it went offline before %s%s, and was not back by the deadline (fix_timeout)",
                  task_phase_words(step_task(step)).text, step_task(step)->check);
}

/* ACTIVITY_GATING: leave once the gates are open and, after the last task, all checks are in
 * sync. */
static void pass_gates(struct core *core, struct step *step, const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    size_t own_position;
    struct audit *own = step_unconfirmed_check(step, target, &own_position);
    struct gates gates = gates_look(rollout, target);
    bool is_last = step->position == rollout->task_count;
    bool open = !gates.closed && !gates.missing && !own && (is_last || target_is_in_touch(target));
    if (!open && take_reaudit_turn(core, step)) {
        gates_audit_closed(core, rollout, target);
        reaudit(core, own);
    }

    if (own && own->status == STATUS_OUT_OF_SYNC && own->facts.request > step->fix_ticket) {
        fail_undone(core, step, own, own_position);
    } else if ((open || rollout->stored.aborted) && !is_last) {
        step_back(core, step); /* To the barrier. */
    } else if (open) {
        complete_step(core, step,
                      rollout->stored.mode == FIX_MODE_PRESTAGE   ? "prestaged"
                      : rollout->stored.mode == FIX_MODE_FINALIZE ? "finalized"
                                                                  : "fixed, and confirmed in sync");
    } else if (rollout->stored.aborted) {
        complete_step(core, step, "fixed; the rollout was aborted before its gate opened");
    } else if (gates.missing && !gates.closed) {
        fail_step(core, step, "the gate %s no longer applies to this subcloud", gates.missing);
    } else if (is_past(core, target, step->deadline_ms)) {
        fail_at_gates(core, step, gates.closed, own);
    }
}

static void advance_once(struct core *core, struct step *step)
{
    const struct target *target = step_target(core, step);
    if (step->activity == ACTIVITY_LEAVING) {
        free_slot(core, step);
    } else if (!target) {
        step->fixed |= step->activity == ACTIVITY_FIXING;
        propose_leaving(core, step, STEP_SKIPPED, "the host was deleted");
    } else if (step->activity == ACTIVITY_FIXING) {
        await_fix(core, step, target);
    } else if (step->activity == ACTIVITY_GATING) {
        pass_gates(core, step, target);
    } else if (step->activity == ACTIVITY_CHECKING) {
        decide_on_fix(core, step, target, task_audit(target, step_task(step)));
    } else if (step->activity == ACTIVITY_COMMITTING) {
        send_fix(core, step, task_audit(target, step_task(step)));
    } else {
        confirm_fix(core, step, target, task_audit(target, step_task(step)));
    }
}

static int64_t unless_past(const struct core *core, int64_t at_ms)
{
    return at_ms > core->now.mono_ms ? at_ms : NEVER;
}

int64_t step_advance(struct core *core, struct step *step)
{
    for (enum activity before = ACTIVITY_IDLE; step->activity != before;) {
        before = step->activity;
        if (step->proposed || step->activity == ACTIVITY_IDLE)
            return NEVER;
        advance_once(core, step);
    }
    int64_t at_ms = unless_past(core, step->deadline_ms);
    if (step->activity == ACTIVITY_CHECKING)
        at_ms = min_ms(at_ms, unless_past(core, step->verdict_due_ms));
    if (step->activity == ACTIVITY_CHECKING || step->activity == ACTIVITY_GATING)
        at_ms = min_ms(at_ms, unless_past(core, step->retry_ms));
    return at_ms;
}

void step_excuse_busy_link(const struct core *core, const struct target *target)
{
    struct step *step = target->step;
    if (!step || step->activity == ACTIVITY_FIXING)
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
