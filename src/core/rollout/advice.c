#include "core/rollout/advice.h"

#include "core/model/state.h"
#include "core/rollout/pin.h"
#include "core/rollout/rival.h"

static char *advise_after_undo(const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    const char *id = rollout_id(rollout),
               *detail = step->stored.detail ? step->stored.detail : "undone";
    if (step->has_lapsed && rollout->state == ROLLOUT_PAUSED)
        return xasprintf(
            "its fix in rollout %s was %s; to try again, run `muster rollout resume %s`", id,
            detail, id);
    if (rollout_is_standing(rollout) || (step->is_failure && !rollout->stored.aborted))
        return xasprintf(
            "its fix in rollout %s was %s; correct the check, or try again with `muster "
            "rollout retry %s`",
            id, detail, id);
    return xasprintf("its fix in rollout %s was %s; change the check back, or correct it and run "
                     "`muster rollout start --all`",
                     id, detail);
}

/* The last step to end that has fixed the audit's check on its target, or NULL. */
static const struct step *latest_step(const struct core *core, const struct audit *audit)
{
    const struct step *latest = NULL;
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.all) {
        const struct step *step = rollout_step(rollout, audit_target(audit));
        if (step && step->trial.changed && step_is_over(step) && !rollout->stored.undoes &&
            rollout_fixes(rollout, audit->name) &&
            (!latest || step->stored.started_wall_ms >= latest->stored.started_wall_ms))
            latest = step;
    }
    return latest;
}

static char *advise_on_enforcement(const struct core *core, const struct rollout *standing,
                                   const struct step *step)
{
    const char *id = rollout_id(standing);
    const struct rollout *rival = rollout_rival(core, standing);
    if (step && (step->stored.recurring || step->state == STEP_FAILED))
        return xasprintf(
            "Muster has stopped enforcing it here, as %s; to go on, run `muster rollout "
            "retry %s`",
            step->stored.recurring ? "it keeps drifting" : "its fix failed", id);
    if (rival && rival->state != ROLLOUT_RUNNING)
        return xasprintf(
            "it is not enforced, as rollout %s of the same spec was stopped; correct the "
            "check, or run `muster rollout retry %s`",
            rollout_id(rival), id);
    bool is_paused = standing->stored.paused && !(step && step_may_start(step));
    if (is_paused || standing->stored.aborted)
        return xasprintf(
            "it is not enforced, as rollout %s is %s; correct the check, or run `muster "
            "rollout retry %s`",
            id, rollout_state_names[standing->state], id);
    return NULL;
}

/* Once the check is corrected, what became of the old spec no longer explains the drift. */
static bool has_same_spec(const struct core *core, const struct step *step,
                          const struct audit *audit)
{
    const struct rollout *rollout = step->lane->rollout;
    return !rollout_changed_check(core, rollout) &&
           text_equal(step_pin(rollout, audit_target(audit)).text, step->stored.pin);
}

char *audit_undo_advice(const struct core *core, const struct audit *audit)
{
    if (audit->status != STATUS_OUT_OF_SYNC)
        return NULL;
    const struct step *step = latest_step(core, audit);
    if (step && step->state == STEP_UNDONE && has_same_spec(core, step, audit))
        return advise_after_undo(step);
    const struct rollout *standing = check_standing_rollout(core, audit->check);
    return standing
               ? advise_on_enforcement(core, standing, rollout_step(standing, audit_target(audit)))
               : NULL;
}
