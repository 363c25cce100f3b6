#include "core/rollout/blocker.h"

#include "core/audit/explain.h"
#include "core/health/heartbeat.h"
#include "core/model/state.h"
#include "core/rollout/pin.h"
#include "core/rollout/target.h"

enum step_state blocker_state(enum blocker blocker)
{
    if (blocker <= BLOCKER_IN_SYNC)
        return STEP_SKIPPED;
    return blocker <= BLOCKER_BARRIER_STUCK ? STEP_DEFERRED : STEP_PENDING;
}

static enum blocker absence_blocker(const struct core *core, const struct target *target)
{
    const struct subcloud *subcloud = target->subcloud;
    if (target->host ? target->host->health.reachable : subcloud->health.online)
        return BLOCKER_NONE;
    if (!target->host)
        return subcloud->poll->down ? BLOCKER_OFFLINE : BLOCKER_RECONNECTING;
    const struct track *link = target->host->health.tracks;
    bool expected = link && link->trouble == HEARING_GOOD && health_is_awaited(core, link);
    return expected ? BLOCKER_RECONNECTING : BLOCKER_OFFLINE;
}

/* Whether this is still the target, and these the specs, that the operator meant. */
static enum blocker target_blocker(const struct core *core, const struct step *step,
                                   const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    if (rollout->stored.aborted)
        return BLOCKER_ABORTED;
    if (!target)
        return BLOCKER_DELETED;
    if (rollout_changed_check(core, rollout))
        return BLOCKER_SPEC_CHANGED;
    if (target->subcloud->spec.management != MANAGEMENT_MANAGED)
        return BLOCKER_NOT_MANAGED;
    if (!rollout_concerns(rollout, target))
        return BLOCKER_NO_CHECK;
    if (target_is_read_only(target))
        return BLOCKER_READ_ONLY;
    enum blocker absence = absence_blocker(core, target);
    if (absence != BLOCKER_NONE)
        return absence;
    if (!text_equal(step_pin(rollout, target).text, step->stored.pin))
        return BLOCKER_SPEC_CHANGED;
    return BLOCKER_NONE;
}

bool step_is_between_phases(const struct step *step)
{
    return step_task(step) && step_task(step)->phase > 0;
}

bool step_is_retried(const struct step *step)
{
    return step->activity == ACTIVITY_IDLE && step->stored.state == STEP_PENDING &&
           step->stored.touched && step->lane->rollout->stored.mode != FIX_MODE_PRESTAGE &&
           (step->stored.at_gate || !step_is_between_phases(step));
}

bool step_is_lost_between_phases(const struct core *core, const struct step *step)
{
    const struct target *target = step_is_between_phases(step) ? step_target(core, step) : NULL;
    return target && !target_is_in_touch(target) && !target_is_locked(target) &&
           target_blocker(core, step, target) == BLOCKER_OFFLINE;
}

/* The audit that decides whether this task is needed. A later phase has none: once the first has
 * run, the rest must, whatever the half-changed host looks like. */
static const struct audit *deciding_audit(const struct step *step, const struct target *target,
                                          size_t position)
{
    const struct task *task = &step->lane->rollout->tasks[position];
    return task->phase == 0 ? task_audit(target, task) : NULL;
}

static bool is_stuck_unknown(const struct core *core, const struct audit *audit)
{
    if (audit->status != STATUS_UNKNOWN)
        return false;
    struct explanation known;
    audit_explain(audit, core->now, &known);
    return known.cause == CAUSE_UNBOUND || known.cause == CAUSE_PROBE_FAILED ||
           known.cause == CAUSE_JUDGED ||
           (known.cause == CAUSE_CLOCK && core->wall_clock.trust == CLOCK_DOUBTED);
}

const struct audit *step_unknown_audit(const struct core *core, const struct step *step)
{
    const struct target *target = step_target(core, step);
    for (size_t i = step->position; target && i < step->lane->rollout->task_count; i++) {
        const struct audit *audit = deciding_audit(step, target, i);
        if (audit && is_stuck_unknown(core, audit))
            return audit;
    }
    return NULL;
}

static enum blocker audit_blocker(const struct core *core, const struct step *step,
                                  const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    if (step_is_between_phases(step) || step_is_retried(step))
        return BLOCKER_NONE;
    if (step_unknown_audit(core, step))
        return BLOCKER_UNKNOWN;
    bool needed = rollout->stored.force || step->stored.touched;
    for (size_t i = step->position; i < rollout->task_count; i++) {
        const struct audit *audit = deciding_audit(step, target, i);
        if (!audit)
            continue;
        if (audit->status == STATUS_UNKNOWN ||
            (step->opened && !audit_is_answered(audit, step->opening_ticket)))
            return BLOCKER_AUDITING;
        needed |= audit->status == STATUS_OUT_OF_SYNC;
    }
    return needed ? BLOCKER_NONE : BLOCKER_IN_SYNC;
}

static bool has_dated_fix_left(const struct step *step, const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    for (size_t i = step->position; i < rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &rollout->tasks[i]);
        const struct certificate_traits *traits = audit ? audit->binding->kind->certificate : NULL;
        if (traits && traits->fix_is_dated)
            return true;
    }
    return false;
}

static enum blocker permission_blocker(const struct core *core, const struct step *step,
                                       const struct target *target)
{
    if (target_is_locked(target))
        return BLOCKER_LOCKED;
    if (target_has_duplicate(target))
        return BLOCKER_DUPLICATE_IDENTITY;
    if (core->isolation.active)
        return BLOCKER_ISOLATED;
    /* A window governs when a step starts. One under way is not left half done. */
    bool awaits_window = target->subcloud->group->spec.window && !step->fixed &&
                         step->lane->rollout->stored.mode != FIX_MODE_PRESTAGE;
    if (!wall_clock_is_trusted(core) && (awaits_window || has_dated_fix_left(step, target)))
        return core->wall_clock.trust == CLOCK_DOUBTED ? BLOCKER_CLOCK_DOUBTED
                                                       : BLOCKER_CLOCK_UNSURE;
    if (!awaits_window)
        return BLOCKER_NONE;
    int64_t wait_ms = subcloud_window_wait_ms(core, target->subcloud);
    return wait_ms < 0 ? BLOCKER_TIMEZONE : wait_ms > 0 ? BLOCKER_WINDOW : BLOCKER_NONE;
}

enum blocker step_blocker(const struct core *core, const struct step *step)
{
    const struct target *target = step_target(core, step);
    if (step_is_lost_between_phases(core, step))
        return target->step ? BLOCKER_HOST_BUSY : BLOCKER_NONE;
    enum blocker blocker = target_blocker(core, step, target);
    bool is_away = blocker == BLOCKER_OFFLINE || blocker == BLOCKER_RECONNECTING;
    if (!target || (blocker != BLOCKER_NONE && !(is_away && step_is_retried(step))))
        return blocker;
    blocker = audit_blocker(core, step, target);
    if (blocker == BLOCKER_NONE)
        blocker = permission_blocker(core, step, target);
    if (blocker == BLOCKER_NONE && target->step)
        blocker = BLOCKER_HOST_BUSY;
    return blocker;
}

enum blocker step_fix_blocker(const struct core *core, const struct step *step)
{
    const struct target *target = step_target(core, step);
    enum blocker blocker = target_blocker(core, step, target);
    return target && blocker == BLOCKER_NONE ? permission_blocker(core, step, target) : blocker;
}

bool step_may_fix(const struct core *core, const struct step *step)
{
    return rollout_may_fix(step->lane->rollout) && step_fix_blocker(core, step) == BLOCKER_NONE;
}

bool step_is_urgent(const struct core *core, const struct step *step)
{
    const struct target *target = step_target(core, step);
    for (size_t i = step->position; target && i < step->lane->rollout->task_count; i++) {
        const struct audit *audit = deciding_audit(step, target, i);
        if (audit && audit->urgent)
            return true;
    }
    return false;
}
