#include "core/rollout/undo.h"

#include <stdlib.h>

#include "core/audit/explain.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/baseline.h"
#include "core/rollout/blocker.h"
#include "core/rollout/fix.h"
#include "core/rollout/gate.h"
#include "core/rollout/min_available.h"
#include "core/rollout/proposal.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/step_commit.h"
#include "core/rollout/step_detail.h"
#include "core/rollout/step_end.h"
#include "core/rollout/step_lease.h"
#include "core/rollout/step_slot.h"
#include "core/rollout/step_wait.h"
#include "core/rollout/target.h"

void undo_adopt_trial(struct core *core, struct step *step)
{
    const struct trial *source = &step_undo_source(core, step)->trial;
    trial_fini(&step->trial);
    step->trial = (struct trial){.id = xstrdup(source->id),
                                 .changed = true,
                                 .undo_ms = source->undo_ms,
                                 .baseline = json_incref(source->baseline),
                                 .fixed_checks = json_incref(source->fixed_checks),
                                 .undo_due = true};
    free(step->lease.error);
    step->lease = (struct step_lease){0};
    step->activity = ACTIVITY_UNDOING;
    step->retry_ms = 0;
}

/* A step of `rollout undo` that has run nothing yet waits for its turn as any other does. */
static bool has_yet_to_start(const struct step *step)
{
    return step->lane->rollout->stored.undoes && !step->fixed && step->trial.undo_due;
}

static void await_next_part(const struct core *core, struct step *step, int64_t wait_ms)
{
    step->activity = ACTIVITY_UNDOING;
    step->deadline_ms = max_ms(step_word_due_ms(core, step), step->lease.undo_ends_ms);
    step->retry_ms = core->now.mono_ms + wait_ms;
}

void undo_put_off(struct core *core, struct step *step, int64_t wait_ms)
{
    await_next_part(core, step, wait_ms);
}

static bool awaits_confirmation(const struct step *step)
{
    const struct trial *trial = &step->trial;
    return trial->changed && trial->undone && !trial->undo_failed && !step->undo_confirmed;
}

/* Whether the next part is a fix, and in *stage which. */
static bool find_next_fix(const struct step *step, enum stage *stage)
{
    const struct trial *trial = &step->trial;
    bool drains = step->lane->rollout->stored.policy.before && trial->changed && !trial->before_ran;
    *stage = !trial->undo_due ? STAGE_AFTER : drains ? STAGE_BEFORE : STAGE_UNDO;
    return trial->undo_due || (!awaits_confirmation(step) && step_owes_after(step));
}

/* Once it has been told to keep the step, the agent decides, and will say what it has done. */
static bool may_send(const struct step *step, const struct target *target)
{
    const struct step_lease *lease = &step->lease;
    bool is_undecided = step->trial.leased && lease->keep_sent && lease->news == LEASE_RENEWED;
    return target_takes_fixes(target) && lease->news != LEASE_UNDOING && !is_undecided;
}

bool undo_wants_slot(const struct core *core, const struct step *step)
{
    enum stage stage;
    if (step->activity != ACTIVITY_UNDOING || step->has_slot || step->proposed)
        return false;
    const struct target *target = step_target(core, step);
    return target && find_next_fix(step, &stage) && may_send(step, target);
}

/* After a retry of a step whose undo had failed, the copies go back only to that failure. */
static void note_undone(struct core *core, struct step *step)
{
    struct trial *trial = &step->trial;
    trial->undo_due = trial->leased = false;
    if (trial->changed && trial->unsaved)
        step_fail_undo(core, step, "it could not be undone in full: %s", trial->unsaved);
    else
        trial->undone = true;
}

static void take_own_undo(struct core *core, struct step *step)
{
    struct trial *trial = &step->trial;
    if (step->lease.news == LEASE_UNDO_FAILED) {
        step_fail_undo(core, step, "its agent's own undo failed: %s", step->lease.error);
        return;
    }
    /* In `rollout undo` the agent's undo may be long past, and ours may have drained the host. */
    if (trial->leased)
        trial->before_ran = trial->after_due = trial->after_failed = false;
    note_undone(core, step);
}

/* The step is shown as failed, but stays under way: the host may yet return and say what it did. */
static void fail_for_now(struct core *core, struct step *step)
{
    char *detail = xasprintf(
        "%s; there has been no word of its undo, which its agent runs by itself", step->trial.why);
    step_propose_state(core, step, STEP_FAILED,
                       json_pack("{so sI}", "detail", json_text(detail), "finished_wall_ms",
                                 (json_int_t)core->now.wall_ms));
    free(detail);
}

static void await_host(struct core *core, struct step *step, const struct target *target,
                       enum stage stage)
{
    /* An agent that undoes its step is at work on the host, so that keeps any slot. */
    if (step->lease.news != LEASE_UNDOING || step_is_over(step))
        step_free_slot(core, step);
    if (step_is_over(step) || !deadline_has_passed(core, target, step->deadline_ms))
        return;
    if (step->trial.leased) {
        fail_for_now(core, step);
        return;
    }
    step_fail_undo(core, step, "%s could not run in time: %s", stage_words(stage),
                   target_why_no_fixes(target));
    step_conclude(core, step);
}

/* A subcloud may never again have a host to spare, and a trial must end. The agent's own undo waits
 * for no limit, so the lease is left to run out. */
static void await_slot(struct core *core, struct step *step, const struct target *target,
                       enum stage stage)
{
    if (!deadline_has_passed(core, target, step->deadline_ms) ||
        step_headcount_blocker(core, step) != BLOCKER_MIN_AVAILABLE)
        return;
    if (step->trial.leased && !step->lease.left_to_run_out) {
        step->lease.left_to_run_out = true;
        step->deadline_ms = step_word_due_ms(core, step);
        return;
    }
    step_fail_undo(core, step,
                   "%s could not run in time: its subcloud has no host to spare "
                   "(min_available)",
                   stage_words(stage));
    step_conclude(core, step);
}

static void start_confirming(struct core *core, struct step *step, const struct target *target)
{
    step->activity = ACTIVITY_UNDO_CONFIRMING;
    step->ticket = core->last_request;
    step->deadline_ms =
        max_ms(step_word_due_ms(core, step), baseline_require_fresh(core, step, target));
    step_retry_after(core, step, REAUDIT_MAX_MS);
}

static void start_gating(struct core *core, struct step *step, const struct target *target)
{
    step->activity = ACTIVITY_UNDO_GATING;
    step->deadline_ms = step_word_due_ms(core, step);
    step_retry_after(core, step, REAUDIT_FIRST_MS);
    gates_require_fresh(core, step->lane->rollout, target);
}

/* The step that `rollout undo` has undone says so itself, in the same commit. */
static void mark_source_undone(struct core *core, const struct step *step)
{
    struct step *source = step_undo_source(core, step);
    if (!source || source->proposed || source->activity != ACTIVITY_IDLE)
        return;
    struct trial *trial = &source->trial;
    trial->end = TRIAL_CALLED_OFF;
    trial->undone = true;
    trial->leased = trial->undo_due = trial->undo_failed = false;
    trial->before_ran = trial->after_due = trial->after_failed = false;
    source->position = 0;
    step_propose_state(
        core, source, STEP_UNDONE,
        json_pack("{so sI}", "detail",
                  json_sprintf("undone by rollout %s", rollout_id(step->lane->rollout)),
                  "finished_wall_ms", (json_int_t)core->now.wall_ms));
    mark_step_dirty(core, source);
    mark_heeding_steps_dirty(core, source);
}

static void finish(struct core *core, struct step *step)
{
    bool undoes_another = step->lane->rollout->stored.undoes != NULL;
    if (!step->lane->rollout->stored.policy.after && step->trial.undone)
        step->trial.before_ran = false;
    if (undoes_another && step->trial.undone)
        mark_source_undone(core, step);
    if (undoes_another && step->trial.end == TRIAL_GOES_ON)
        step_complete(core, step, DETAIL_UNDONE);
    else
        step_conclude(core, step);
}

/* The wait for `after` may be long, and a restart meanwhile must not forget why it is owed. */
static bool has_unsaved_failure(const struct step *step)
{
    return step->trial.undo_failed && !step_is_over(step) &&
           !json_get_flag(json_object_get(step->stored.json, "trial"), "undo_failed");
}

/* ACTIVITY_UNDOING: take the next part of the course. */
static void go_on(struct core *core, struct step *step, const struct target *target)
{
    const struct trial *trial = &step->trial;
    enum stage stage;
    if (trial->undo_due && step->lease.news >= LEASE_UNDONE)
        take_own_undo(core, step);
    bool runs_fix = find_next_fix(step, &stage);

    if (trial->undo_due && step->lease.keep_sent && step->lease.news == LEASE_KEPT)
        step_complete(core, step, "fixed; its agent had kept the step before it fell silent");
    else if (step_is_over(step) && trial->undo_due &&
             !rollout_has_open_failures(step->lane->rollout))
        step_release(core, step);
    else if (has_yet_to_start(step) && !step_may_fix(core, step))
        step_back(core, step);
    else if (runs_fix && has_unsaved_failure(step))
        step_propose_state(core, step, STEP_RUNNING, NULL);
    else if (runs_fix && !may_send(step, target))
        await_host(core, step, target, stage);
    else if (runs_fix && !step->has_slot)
        await_slot(core, step, target, stage);
    else if (runs_fix && core->now.mono_ms >= step->retry_ms)
        step_commit_fix(core, step, target, stage);
    else if (!runs_fix && awaits_confirmation(step))
        start_confirming(core, step, target);
    else if (!runs_fix && step->undo_confirmed && !trial->undo_failed && !step->undo_gated)
        start_gating(core, step, target);
    else if (!runs_fix)
        finish(core, step);
}

/* A host that has failed must not stay broken because it could not be drained. */
static void note_trouble(struct core *core, struct step *step, const char *how, const char *why)
{
    struct trial *trial = &step->trial;
    bool undoes_another = step->lane->rollout->stored.undoes != NULL;
    if (step->stage == STAGE_BEFORE && !undoes_another) {
        trial->before_ran = true;
    } else if (step->stage == STAGE_UNDO && !trial->changed) {
        trial->undone = true; /* It was only to end the lease. */
        trial->undo_due = trial->leased = false;
    } else {
        trial->undo_declined |= step->stage == STAGE_BEFORE;
        trial->after_due &= step->stage != STAGE_AFTER;
        step_fail_undo(core, step, "%s %s: %s", stage_words(step->stage), how, why);
    }
}

static void send_committed(struct core *core, struct step *step, const struct target *target)
{
    struct error err;
    bool is_moot = step->trial.undo_due && lease_has_run_out(step);
    if (is_moot || !may_send(step, target) ||
        (has_yet_to_start(step) && !step_may_fix(core, step))) {
        await_next_part(core, step, 0);
    } else if (!step->has_used_slot && step_headcount_blocker(core, step) != BLOCKER_NONE) {
        await_next_part(core, step, 0); /* A neighbour has gone down during the commit. */
        step_free_slot(core, step);
    } else if (step_send_fix(core, step, target, &err) == 0) {
        step->activity = ACTIVITY_FIXING;
    } else {
        await_next_part(core, step, 0);
        note_trouble(core, step, "cannot run here", err.text);
    }
}

/* An undo may be sent again once the host is back, as its agent runs it only once. */
static void await_fix(struct core *core, struct step *step, const struct target *target)
{
    if (step_ask_about_fix(core, step, target) ||
        !deadline_has_passed(core, target, step->deadline_ms))
        return;
    step_note_fix_ran(core, step, NULL);
    step->activity = ACTIVITY_UNDOING;
    if (step->stage != STAGE_UNDO || !step->trial.leased || target_is_in_touch(target))
        note_trouble(core, step, "gave no word before its deadline (fix_timeout)",
                     target_is_in_touch(target) ? "it may be stuck" : "it is offline");
}

void undo_follow_result(struct core *core, struct step *step, const struct fix_result *result)
{
    struct trial *trial = &step->trial;
    await_next_part(core, step, 0);
    if (step->stage == STAGE_UNDO && result->outcome != FIX_FAILED) {
        note_undone(core, step); /* If it was interrupted, the audits decide. */
    } else if (result->outcome != FIX_DONE) {
        if (step->stage != STAGE_BEFORE && trial->changed && result->output)
            step_keep_output(step, result->output);

        if (result->untouched && step->stage == STAGE_UNDO && step->lane->rollout->stored.undoes) {
            step_note_refusal(core, step,
                              "the undo was refused: %s; to go back all the same, put the check "
                              "back and roll that out",
                              result->error ? result->error : "");
            return;
        }
        note_trouble(core, step, step->interrupted ? "was interrupted" : "failed",
                     result->error ? result->error : "no reason was given");
    }
}

static void confirm(struct core *core, struct step *step, const struct target *target)
{
    bool differs;
    struct audit *audit = baseline_compare(step, target, &differs);
    if (!audit) {
        step->undo_confirmed = true;
        await_next_part(core, step, 0);
    } else if (differs || deadline_has_passed(core, target, step->deadline_ms)) {
        struct explanation known;
        audit_explain(audit, core->now, &known);
        step->trial.undone = false;
        step_fail_undo(core, step, "the undo ended, but %s %s: %s", audit->name,
                       differs ? "is not as it was before" : "could not be confirmed in time",
                       known.reason);
    } else if (step_take_retry_turn(core, step)) {
        reaudit(core, audit);
    }
}

static void pass_gates(struct core *core, struct step *step, const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    const struct audit *closed = gates_look(rollout, target, baseline_closed_gates(step)).closed;
    if (!closed) {
        step->undo_gated = true;
        await_next_part(core, step, 0);
    } else if (deadline_has_passed(core, target, step->deadline_ms)) {
        struct explanation known;
        audit_explain(closed, core->now, &known);
        step_fail_undo(core, step, "it was undone, but the gate %s did not open again: %s",
                       closed->name, known.reason);
    } else if (step_take_retry_turn(core, step)) {
        gates_audit_closed(core, rollout, target);
    }
}

void undo_advance(struct core *core, struct step *step, const struct target *target)
{
    if (step->activity == ACTIVITY_COMMITTING)
        send_committed(core, step, target);
    else if (step->activity == ACTIVITY_FIXING)
        await_fix(core, step, target);
    else if (step->activity == ACTIVITY_UNDO_CONFIRMING)
        confirm(core, step, target);
    else if (step->activity == ACTIVITY_UNDO_GATING)
        pass_gates(core, step, target);
    else
        go_on(core, step, target);
}
