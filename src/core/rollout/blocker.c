#include "core/rollout/blocker.h"

#include "core/audit/explain.h"
#include "core/health/heartbeat.h"
#include "core/model/state.h"
#include "core/rollout/gate.h"
#include "core/rollout/min_available.h"
#include "core/rollout/pin.h"
#include "core/rollout/rival.h"
#include "core/rollout/target.h"
#include "core/rollout/untried.h"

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

bool step_is_recalled(const struct core *core, const struct step *step)
{
    const char *name = step->lane->rollout->stored.undone_by;
    const struct rollout *undo = name ? index_find(&core->rollouts.all, name) : NULL;
    const struct step *other = undo ? rollout_step_like(undo, step) : NULL;
    return other && !step_is_over(other) && !undo->stored.aborted;
}

bool step_is_stopped(const struct core *core, const struct step *step)
{
    return step->lane->rollout->stored.aborted || step_is_recalled(core, step);
}

/* Whether there is anything to undo. A step that is still under way has the host in hand. */
static enum blocker source_blocker(const struct core *core, const struct step *step)
{
    const struct step *source = step_undo_source(core, step);
    if (source && step_has_target_in_hand(source))
        return BLOCKER_HOST_BUSY;
    if (!source || !step_left_change(source))
        return BLOCKER_NOTHING_TO_UNDO;
    return step_why_no_undo(source) ? BLOCKER_NO_COPIES : BLOCKER_NONE;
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
    enum blocker source = rollout->stored.undoes ? source_blocker(core, step) : BLOCKER_NONE;
    if (source != BLOCKER_NONE)
        return source;
    if (!rollout->stored.undoes && !rollout_concerns(rollout, target))
        return BLOCKER_NO_CHECK;
    if (target_is_read_only(target))
        return BLOCKER_READ_ONLY;
    enum blocker absence = absence_blocker(core, target);
    if (absence != BLOCKER_NONE)
        return absence;
    if (!rollout->stored.undoes &&
        !text_equal(step_present_pin(core, step, target).text, step->stored.pin))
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
           !step->lane->rollout->stored.undoes &&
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
    if (step_is_between_phases(step) || step_is_retried(step) || rollout->stored.undoes)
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
        const struct certificate_traits *traits =
            audit ? binding_kind(audit->binding)->certificate : NULL;
        if (traits && traits->fix_is_dated)
            return true;
    }
    return false;
}

static bool asks_for_reboot(const struct step *step, const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    for (size_t i = 0; rollout->stored.mode == FIX_MODE_WHOLE && i < rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &rollout->tasks[i]);
        if (audit && audit->check->spec.reboot != REBOOT_NEVER)
            return true;
    }
    return false;
}

/* Whether the target can do what the rollout asks of it. */
static enum blocker ability_blocker(const struct step *step, const struct target *target)
{
    const struct rollout_record *rollout = &step->lane->rollout->stored;
    bool undoes = rollout->policy.undo || rollout->undoes;
    if (!target->host)
        return undoes ? BLOCKER_POLLED : BLOCKER_NONE;
    bool is_old = target->host->link && !target_can_undo(target);
    return is_old && (undoes || asks_for_reboot(step, target)) ? BLOCKER_OLD_AGENT : BLOCKER_NONE;
}

const char *step_unmet_need(const struct core *core, const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    const struct target *target = step_target(core, step);
    for (size_t i = 0; target && i < rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &rollout->tasks[i]);
        const json_t *needs = audit ? audit->check->spec.needs : NULL;
        for (size_t j = 0; j < json_array_size(needs); j++) {
            const char *name = json_string_value(json_array_get(needs, j));
            const struct audit *needed = index_find(&target->audits, name);
            if (needed && needed->status != STATUS_IN_SYNC && !rollout_fixes(rollout, name))
                return needed->name;
        }
    }
    return NULL;
}

static bool is_barred_by_restore(const struct rollout *rollout, const struct target *target)
{
    for (size_t i = 0; i < rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &rollout->tasks[i]);
        if (audit && audit->auto_fix.barred && audit->status == STATUS_OUT_OF_SYNC)
            return true;
    }
    return false;
}

/* Nobody has looked a standing rollout's step over, so it waits where an operator would decide. */
static enum blocker enforcement_blocker(const struct core *core, const struct step *step,
                                        const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    if (!rollout->stored.enforces || step->fixed || step->stored.touched)
        return BLOCKER_NONE;
    if (gates_look(rollout, target, NULL).missing)
        return BLOCKER_NO_GATE;
    if (is_barred_by_restore(rollout, target))
        return BLOCKER_RESTORED;
    if (step_rival(core, step) || step_former_failure(core, step))
        return BLOCKER_SPOKEN_FOR;
    return step_unmet_need(core, step) ? BLOCKER_NEEDS : BLOCKER_NONE;
}

static enum blocker permission_blocker(const struct core *core, const struct step *step,
                                       const struct target *target)
{
    if (target_is_locked(target))
        return BLOCKER_LOCKED;
    enum blocker blocker = ability_blocker(step, target);
    if (blocker == BLOCKER_NONE)
        blocker = enforcement_blocker(core, step, target);
    if (blocker != BLOCKER_NONE)
        return blocker;
    if (target_has_duplicate(target))
        return BLOCKER_DUPLICATE_IDENTITY;
    if (core->isolation.active)
        return BLOCKER_ISOLATED;
    /* A window governs when a step starts. One under way is not left half done. */
    bool awaits_window = target->subcloud->group->spec.window && !step->fixed &&
                         !step->trial.leased && !step->lane->rollout->stored.ignores_windows &&
                         step->lane->rollout->stored.mode != FIX_MODE_PRESTAGE;
    if (!wall_clock_is_trusted(core) && (awaits_window || has_dated_fix_left(step, target)))
        return core->wall_clock.trust == CLOCK_DOUBTED ? BLOCKER_CLOCK_DOUBTED
                                                       : BLOCKER_CLOCK_UNSURE;
    if (!awaits_window)
        return BLOCKER_NONE;
    int64_t wait_ms = subcloud_window_wait_ms(core, target->subcloud);
    return wait_ms < 0 ? BLOCKER_TIMEZONE : wait_ms > 0 ? BLOCKER_WINDOW : BLOCKER_NONE;
}

/* Whether its hosts keep their leases, and so stay in hand, while they wait for each other. */
static bool holds_hosts_between_phases(const struct rollout *rollout)
{
    return rollout_has_phases(rollout) && rollout->stored.policy.undo;
}

static bool has_like_rollout(const struct core *core, const struct rollout *own)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        if (rollout != own && holds_hosts_between_phases(rollout))
            return true;
    }
    return false;
}

/* Two such rollouts in one subcloud would each wait for a host that the other holds. */
static bool would_interlock(const struct core *core, const struct step *step,
                            const struct target *target)
{
    const struct rollout *rollout = step->lane->rollout;
    if (step->trial.leased || !holds_hosts_between_phases(rollout) ||
        !has_like_rollout(core, rollout))
        return false;
    INDEX_FOREACH(const struct host, host, &target->subcloud->hosts) {
        const struct step *other = host->target.step;
        if (other && other->lane != step->lane && !step_is_over(other) &&
            holds_hosts_between_phases(other->lane->rollout))
            return true;
    }
    return false;
}

enum blocker step_blocker(const struct core *core, const struct step *step)
{
    const struct target *target = step_target(core, step);
    if (!step->lane->rollout->stored.aborted && step_is_recalled(core, step))
        return BLOCKER_HOST_BUSY; /* It would stop again as soon as it had started. */
    if (step_is_lost_between_phases(core, step))
        return target_is_taken(target, step) ? BLOCKER_HOST_BUSY : BLOCKER_NONE;
    enum blocker blocker = target_blocker(core, step, target);
    bool is_away = blocker == BLOCKER_OFFLINE || blocker == BLOCKER_RECONNECTING;
    if (!target || (blocker != BLOCKER_NONE && !(is_away && step_is_retried(step))))
        return blocker;
    blocker = audit_blocker(core, step, target);
    if (blocker == BLOCKER_NONE)
        blocker = permission_blocker(core, step, target);
    if (blocker == BLOCKER_NONE && target_is_taken(target, step))
        blocker = BLOCKER_HOST_BUSY;
    if (blocker == BLOCKER_NONE && would_interlock(core, step, target))
        blocker = BLOCKER_OTHERS_IN_PHASES;
    if (blocker == BLOCKER_NONE && untried_obstacle(core, step))
        blocker = BLOCKER_UNTRIED;
    return blocker;
}

enum blocker step_fix_blocker(const struct core *core, const struct step *step)
{
    const struct target *target = step_target(core, step);
    enum blocker blocker = target_blocker(core, step, target);
    if (target && blocker == BLOCKER_NONE)
        blocker = permission_blocker(core, step, target);
    if (blocker != BLOCKER_NONE || step->has_used_slot)
        return blocker;
    return step_headcount_blocker(core, step);
}

bool step_may_fix(const struct core *core, const struct step *step)
{
    return step_may_go_on(step) && step_fix_blocker(core, step) == BLOCKER_NONE;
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
