#include "core/rollout/step_end.h"

#include <stdarg.h>
#include <stdlib.h>

#include "core/audit/auto_fix_state.h"
#include "core/audit/schedule.h"
#include "core/model/event_recorder.h"
#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/fix.h"
#include "core/rollout/proposal.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/step_lease.h"
#include "core/rollout/step_slot.h"
#include "core/rollout/target.h"
#include "core/rollout/untried.h"
#include "core/rollout/wave.h"

struct detail {
    char text[STEP_DETAIL_BYTES_MAX];
};

#define DETAIL_FROM_ARGUMENTS(detail, format)                                   \
    do {                                                                        \
        va_list args;                                                           \
        va_start(args, format);                                                 \
        text_vprintf_clean((detail).text, sizeof((detail).text), format, args); \
        va_end(args);                                                           \
    } while (0)

static json_t *record_of(const struct step *step, enum step_state state)
{
    json_t *record = step_record_new(&step->stored, state, &step->trial);
    json_put_int(record, "position", (int64_t)step->position);
    json_put_flag(record, "touched", step->stored.touched || step->fixed);
    json_put_int(record, "started_wall_ms", step->stored.started_wall_ms);
    if (step->trial.end == TRIAL_FAILED && step->output)
        json_put_text(record, "output", step->output);
    return record;
}

void step_propose_state(struct core *core, struct step *step, enum step_state state, json_t *more)
{
    json_t *record = record_of(step, state);
    json_object_update_new(record, more);
    step_propose(core, step, record);
}

/* The clock is read in whole milliseconds, so one more makes sure of the whole delay. */
void step_start_delay(const struct core *core, struct step *step)
{
    int64_t delay_ms = step->lane->rollout->stored.policy.delay_ms;
    if (delay_ms && step->has_slot && (step->fixed || step->stored.touched))
        step->lane->rest = deadline_in(core, delay_ms + 1);
}

/* Enforcement counts its latest fixes of a target, to notice drift that keeps coming back. */
static void note_fix_time(json_t *record, const struct step *step, int64_t wall_ms)
{
    json_t *times = step->stored.fixed_at ? json_copy(step->stored.fixed_at) : json_array();
    json_array_append_new(times, json_integer(wall_ms));
    if (json_array_size(times) > RECURRING_FIXES)
        json_array_remove(times, 0);
    json_put(record, "fixed_at", times);
}

/* Propose the record with which the step becomes idle. It keeps its slot until that is committed,
 * but the delay runs from now. */
static void propose_leaving(struct core *core, struct step *step, json_t *record,
                            const char *detail)
{
    if (detail)
        json_put_text(record, "detail", detail);
    if (detail && step->lane->rollout->stored.enforces && step->trial.changed)
        note_fix_time(record, step, core->now.wall_ms);
    json_put_int(record, "finished_wall_ms", core->now.wall_ms);
    step_start_delay(core, step);
    step->activity = ACTIVITY_LEAVING;
    step_propose(core, step, record);
}

void step_back(struct core *core, struct step *step)
{
    if (!step->fixed && !step->stored.touched && !step->trial.changed && !step->trial.after_failed)
        trial_fini(&step->trial);
    if (step->stored.state == STEP_RUNNING || step->activity == ACTIVITY_GATING)
        propose_leaving(core, step, record_of(step, STEP_PENDING), NULL);
    else
        step_release(core, step);
}

void step_record_event(struct core *core, const struct step *step, const char *type,
                       const char *detail)
{
    char *entity = entity_named(step->lane->name, step->host);
    event_record(core, type, entity, "rollout %s: %s", rollout_id(step->lane->rollout), detail);
    free(entity);
}

/* Healing drift is no change to regret. `rollout undo` must take back the spec itself, if this
 * rollout brought it, and must never bring back the drift. */
static void put_kept_trial(json_t *record, const struct step *step)
{
    struct trial no_change = {.id = step->trial.id, .generation = step->trial.generation};
    json_t *kept = step->stored.kept_trial;
    json_put(record, "trial", kept ? json_incref(kept) : trial_encode(&no_change));
    json_object_del(record, "kept_trial");
}

void step_complete(struct core *core, struct step *step, const char *detail)
{
    step->trial.leased = step->trial.undo_due = false;
    step->trial.end = TRIAL_GOES_ON;
    xstrset(&step->trial.why, NULL);
    step_record_event(core, step, "step-complete", detail);
    json_t *record = record_of(step, STEP_COMPLETE);
    if (step_heals(step) && step->stored.drifted)
        put_kept_trial(record, step);
    propose_leaving(core, step, record, detail);
}

void step_end_as_skipped(struct core *core, struct step *step, const char *detail)
{
    step->trial.leased = step->trial.undo_due = false;
    propose_leaving(core, step, record_of(step, STEP_SKIPPED), detail);
}

void step_skip(struct core *core, struct step *step, const char *detail)
{
    step->trial.leased = false;
    json_t *record = record_of(step, STEP_SKIPPED);
    json_put_text(record, "detail", detail);
    json_put_int(record, "finished_wall_ms",
                 step->stored.touched ? step->stored.finished_wall_ms : core->now.wall_ms);
    step_propose(core, step, record);
}

static bool has_yet_to_run_after(const struct step *step)
{
    return step->trial.after_due && step->host && step->lane->rollout->stored.policy.after;
}

bool step_owes_after(const struct step *step)
{
    const struct trial *trial = &step->trial;
    return has_yet_to_run_after(step) &&
           !(trial->end == TRIAL_FAILED && trial_left_change(trial) && !trial->undo_declined);
}

static void conclude_as_failed(struct core *core, struct step *step)
{
    const struct trial *trial = &step->trial;
    const char *warning = trial->after_failed ? "; so it may be out of service" : "";
    if (has_yet_to_run_after(step))
        warning = "; `after` has not run, so it may be out of service";
    char *detail = xasprintf("%s%s", trial->why, warning);
    json_t *record = record_of(step, STEP_FAILED);
    if (step->activity == ACTIVITY_GATING)
        json_put_flag(record, "at_gate", true);
    propose_leaving(core, step, record, detail);
    free(detail);
}

static void conclude_as_undone(struct core *core, struct step *step)
{
    char *detail =
        xasprintf("undone%s, as %s", step->lease.news == LEASE_UNDONE ? " by its own agent" : "",
                  step->trial.why);
    step_record_event(core, step, "step-undone", detail);
    step->position = 0;
    propose_leaving(core, step, record_of(step, STEP_UNDONE), detail);
    free(detail);
}

/* The step waits for its turn like any other, so that the new spec goes through the waves. */
static void conclude_as_pending(struct core *core, struct step *step)
{
    step_record_event(core, step, step->trial.undone ? "step-undone" : "step-aborted",
                      step->trial.why);
    trial_reopen(&step->trial, true);
    step_recount(step);
    propose_leaving(core, step, step_record_new(&step->stored, STEP_PENDING, &step->trial), NULL);
}

void step_conclude(struct core *core, struct step *step)
{
    const struct trial *trial = &step->trial;
    bool is_back = trial->undone && !trial->undo_failed;
    if (trial->undo_failed || (trial->end == TRIAL_FAILED && !(is_back && trial->changed))) {
        conclude_as_failed(core, step);
    } else if (trial->end == TRIAL_CALLED_OFF && !step_is_stopped(core, step)) {
        conclude_as_pending(core, step);
    } else if (is_back && (trial->changed || trial->end == TRIAL_LAPSED)) {
        conclude_as_undone(core, step);
    } else {
        step_record_event(core, step, "step-aborted", trial->why);
        step_end_as_skipped(core, step, trial->why);
    }
}

static void end_trial(struct core *core, struct step *step, enum trial_end end, const char *why)
{
    struct trial *trial = &step->trial;
    if (step->activity == ACTIVITY_IDLE)
        step_begin(core, step, ACTIVITY_UNDOING);
    trial->end = end;
    xstrset(&trial->why, why);
    trial->undo_due = trial->leased;
    step->paused = false;
    step_recount(step);
    if (!trial->undo_due && !step_owes_after(step)) {
        step_conclude(core, step);
        return;
    }
    step->activity = ACTIVITY_UNDOING;
    step->deadline_ms = max_ms(step_word_due_ms(core, step), step->lease.undo_ends_ms);
    step->retry_ms = 0;
    step_propose_state(core, step, STEP_RUNNING, NULL);
}

static void pause_if_too_many(struct core *core, const struct step *step, const char *detail)
{
    struct rollout *rollout = step->lane->rollout;
    bool goes_first = rollout_is_in_first_wave(rollout);
    size_t failures = rollout->failures + !step->is_failure;
    if (step_heals(step) ||
        (!goes_first && !step_has_tried_untried(step) &&
         failures <= rollout->stored.forgiven + rollout_failure_budget(rollout)))
        return;
    rollout_propose_pause(core, rollout, "%s%s failed%s: %s",
                          goes_first && rollout->stored.canary ? "the canary " : "", step->label,
                          goes_first && !rollout->stored.canary ? " in the first wave" : "",
                          detail);
}

static void fail_trial(struct core *core, struct step *step, const char *detail)
{
    pause_if_too_many(core, step, detail);
    step_record_event(core, step, "step-failed", detail);
    const struct target *target = step_target(core, step);
    struct audit *audit = target && step_task(step) ? task_audit(target, step_task(step)) : NULL;
    bool in_vain =
        audit && step->activity == ACTIVITY_CONFIRMING && audit->status == STATUS_OUT_OF_SYNC;
    if (audit && auto_fix_note_failure(core, audit, detail, in_vain))
        audit_refresh(core, audit);
    end_trial(core, step, TRIAL_FAILED, detail);
}

void step_fail(struct core *core, struct step *step, const char *format, ...)
{
    struct detail detail;
    DETAIL_FROM_ARGUMENTS(detail, format);
    fail_trial(core, step, detail.text);
}

void step_time_out(struct core *core, struct step *step, const char *format, ...)
{
    static const char why[] = "the controller was away, and could not confirm the change in time";
    if (!lease_blames_outage(core, step)) {
        struct detail detail;
        DETAIL_FROM_ARGUMENTS(detail, format);
        fail_trial(core, step, detail.text);
        return;
    }
    if (!step_heals(step))
        rollout_propose_pause(core, step->lane->rollout,
                              "the controller was away while %s was on trial; that says nothing "
                              "against the change, and resuming tries it again",
                              step->label);
    end_trial(core, step, TRIAL_LAPSED, why);
}

void step_call_off(struct core *core, struct step *step, const char *why)
{
    end_trial(core, step, TRIAL_CALLED_OFF, why);
}

static void end_undo(struct core *core, struct step *step, const char *trouble)
{
    struct trial *trial = &step->trial;
    step_record_event(core, step, "step-failed", trouble);
    char *why =
        xasprintf("%s%s%s", trial->why ? trial->why : "", trial->why ? "; then " : "", trouble);
    free(trial->why);
    trial->why = why;
    trial->end = TRIAL_FAILED;
    trial->undo_failed = true;
    trial->undo_due = trial->leased = false;
    step_recount(step);
    step->activity = ACTIVITY_UNDOING;
}

void step_fail_undo(struct core *core, struct step *step, const char *format, ...)
{
    struct detail detail;
    DETAIL_FROM_ARGUMENTS(detail, format);
    if (!step->is_failure || step->lane->rollout->stored.undoes)
        pause_if_too_many(core, step, detail.text);
    end_undo(core, step, detail.text);
}

void step_note_refusal(struct core *core, struct step *step, const char *format, ...)
{
    struct detail detail;
    DETAIL_FROM_ARGUMENTS(detail, format);
    step->trial.undo_declined = true;
    end_undo(core, step, detail.text);
}
