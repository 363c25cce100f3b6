#include "core/rollout/step_gates.h"

#include "core/audit/explain.h"
#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/gate.h"
#include "core/rollout/soak.h"
#include "core/rollout/step_detail.h"
#include "core/rollout/step_end.h"
#include "core/rollout/step_lease.h"
#include "core/rollout/step_wait.h"
#include "core/rollout/target.h"

static void get_ready_for(const struct core *core, struct step *step, enum stage stage)
{
    step->stage = stage;
    step->activity = ACTIVITY_READYING;
    step->deadline_ms = max_ms(step->deadline_ms, core->now.mono_ms + UNFIXED_WAIT_MS);
    step->verdict_due_ms = NEVER;
    step->retry_ms = 0;
}

void step_finish_fixes(struct core *core, struct step *step, const struct target *target)
{
    if (step->trial.reboot_due != REBOOT_NEVER)
        get_ready_for(core, step, STAGE_REBOOT);
    else
        step_enter_gates(core, step, target);
}

/* The gates are for a host that is back in service, so they wait for the `after` hook. */
static bool hook_comes_first(const struct step *step)
{
    return !step_task(step) && step_owes_after(step);
}

/* A step with no soak keeps its slot until it is kept, which proves as much. */
static bool must_prove_lease(const struct step *step)
{
    return step_task(step) || step_soak_ms(step) > 0;
}

void step_enter_gates(struct core *core, struct step *step, const struct target *target)
{
    step->activity = ACTIVITY_GATING;
    step->gate_was_closed = false;
    step_retry_after(core, step, REAUDIT_FIRST_MS);
    if (!hook_comes_first(step))
        gates_require_fresh(core, step->lane->rollout, target);
    if (!hook_comes_first(step) && must_prove_lease(step))
        lease_renew_now(step);
    if (!step_task(step))
        step->deadline_ms =
            max_ms(step->deadline_ms, step_require_fresh_checks(core, step, target));
}

static void fail_spoilt(struct core *core, struct step *step, const struct audit *audit)
{
    struct explanation known;
    audit_explain(audit, core->now, &known);
    step_rewind_to_check(step, audit->name);
    step->activity = ACTIVITY_CONFIRMING;
    step_fail(core, step, "every fix ended well, but after the last, %s is out of sync: %s",
              audit->name, known.reason);
}

static void fail_at_deadline(struct core *core, struct step *step, const struct audit *gate,
                             const struct audit *own)
{
    struct explanation known;
    const char *setting = step_confirm_setting(step);
    if (gate || own)
        audit_explain(gate ? gate : own, core->now, &known);
    if (gate)
        (gate->status == STATUS_OUT_OF_SYNC ? step_fail : step_time_out)(
            core, step, "the gate %s did not open before the deadline (%s): %s", gate->name,
            setting, known.reason);
    else if (own)
        step_time_out(
            core, step,
            "every fix ended well, but after the last, %s could not be confirmed in time: %s",
            own->name, known.reason);
    else if (!lease_is_proven(step) || !step_task(step))
        step_time_out(core, step, DETAIL_NO_NEW_CONNECTION);
    else
        step_time_out(core, step,
                      "it went offline before %s%s, and was not back by the deadline (%s)",
                      task_phase_words(step_task(step)).text, step_task(step)->check, setting);
}

static void leave_gates(struct core *core, struct step *step, const struct target *target)
{
    if (step_task(step))
        step_back(core, step); /* To the barrier. */
    else if (hook_comes_first(step))
        get_ready_for(core, step, STAGE_AFTER);
    else
        soak_begin(core, step, target);
}

/* A gate may open because somebody has taken the change back, which must not pass for proof of it.
 * So the step's own checks are then confirmed once more. */
static void follow_gates(struct core *core, struct step *step, const struct target *target,
                         const struct audit *closed)
{
    if (closed) {
        step->gate_was_closed |= closed->status == STATUS_OUT_OF_SYNC;
    } else if (step->gate_was_closed && !step_task(step)) {
        step->gate_was_closed = false;
        step->fix_ticket = core->last_request;
        step->deadline_ms =
            max_ms(step->deadline_ms, step_require_fresh_checks(core, step, target));
    }
}

void step_pass_gates(struct core *core, struct step *step, const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    bool at_gates = !hook_comes_first(step);
    struct gates gates = at_gates ? gates_look(rollout, target, NULL) : (struct gates){0};
    follow_gates(core, step, target, gates.closed);
    struct audit *own = step_unconfirmed_check(step, target);
    bool open = !gates.closed && !gates.missing && !own &&
                (!step_task(step) || target_is_in_touch(target)) &&
                (!at_gates || !must_prove_lease(step) || lease_is_proven(step));
    if (!open && step_take_retry_turn(core, step)) {
        if (at_gates)
            gates_audit_closed(core, rollout, target);
        reaudit(core, own);
    }

    /* A standing rollout may be resumed, and would then take the step for proof of its spec. */
    bool gives_up = rollout->stored.aborted && !rollout->stored.enforces &&
                    !rollout_sees_steps_through(rollout);
    if (own && own->status == STATUS_OUT_OF_SYNC && own->facts.request > step->fix_ticket)
        fail_spoilt(core, step, own);
    else if (open || (gives_up && step_task(step)))
        leave_gates(core, step, target);
    else if (gives_up)
        step_complete(core, step, "fixed; the rollout was aborted before its gate opened");
    else if (gates.missing && !gates.closed)
        step_fail(core, step, "the gate %s no longer applies to this subcloud", gates.missing);
    else if (deadline_has_passed(core, target, step_confirm_deadline_ms(step)))
        fail_at_deadline(core, step, gates.closed, own);
}
