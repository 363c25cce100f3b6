#include "core/rollout_engine.h"
#include "core/window.h"

struct host *step_host(const struct core *core, const struct step *step)
{
    const struct subcloud *subcloud = index_find(&core->fleet.subclouds, step->lane->name);
    if (subcloud && text_equal(step->name, WHOLE_NAME))
        return subcloud->whole;
    return subcloud ? index_find(&subcloud->hosts, step->name) : NULL;
}

bool host_is_in_touch(const struct host *host)
{
    return host == host->subcloud->whole ? host->subcloud->health.online : host->link != NULL;
}

struct audit *step_audit(const struct host *host, const struct task *task)
{
    bool whole = host == host->subcloud->whole;
    struct audit *audit = index_find(whole ? &host->subcloud->audits : &host->audits, task->check);
    if (!audit)
        return NULL;
    /* A command of the operator's never runs on the controller. */
    const struct check_spec *spec = &audit->check->spec;
    bool has_command = spec->fix || spec->phases;
    bool has_means = !spec->kind->needs_issuer || host->subcloud->spec.issuer;
    bool fixable = whole ? !has_command && spec->places & CHECK_FIXED_THROUGH_SITE && has_means
                         : has_command || spec->kind->fix;
    return fixable ? audit : NULL;
}

enum step_state hindrance_state(enum hindrance hindrance)
{
    if (hindrance <= HINDRANCE_IN_SYNC)
        return STEP_SKIPPED;
    return hindrance <= HINDRANCE_BARRIER_STUCK ? STEP_DEFERRED : STEP_PENDING;
}

int64_t subcloud_window_wait_ms(const struct core *core, const struct subcloud *subcloud)
{
    const struct rollouts *rollouts = &core->rollouts;
    const char *zone = subcloud->spec.timezone;
    int64_t offset_ms, wall_ms = core->now.wall_ms;
    if (!subcloud->group->spec.window)
        return 0;
    if (!zone || !rollouts->zone_offset ||
        !rollouts->zone_offset(rollouts->zone_context, zone, wall_ms, &offset_ms))
        return -1;
    return window_wait_ms(subcloud->group->spec.window, wall_ms + offset_ms);
}

bool rollout_concerns(const struct rollout *rollout, const struct host *host)
{
    if (rollout->stored.finalize && host != host->subcloud->whole)
        return false; /* An agent leaves nothing open. */
    for (size_t i = 0; i < rollout->task_count; i++) {
        if (step_audit(host, &rollout->tasks[i]))
            return true;
    }
    return false;
}

/* Whether this is still the host, and these the specs, that the operator meant. */
static enum hindrance of_target(const struct core *core, const struct step *step,
                                const struct host *host)
{
    const struct rollout *rollout = step->lane->rollout;
    if (rollout->stored.aborted)
        return HINDRANCE_ABORTED;
    if (!host)
        return HINDRANCE_DELETED;
    if (rollout_changed_check(core, rollout))
        return HINDRANCE_SPEC_CHANGED;
    if (host->subcloud->spec.management != MANAGEMENT_MANAGED)
        return HINDRANCE_NOT_MANAGED;
    if (!rollout_concerns(rollout, host))
        return HINDRANCE_NO_CHECK;
    if (host->link && host->link->read_only)
        return HINDRANCE_READ_ONLY;
    if (host == host->subcloud->whole && !host->subcloud->health.online)
        return host->subcloud->poll.down ? HINDRANCE_OFFLINE : HINDRANCE_RECONNECTING;
    if (host != host->subcloud->whole && !host->health.reachable) {
        const struct track *link = host->health.tracks;
        bool expected = link && link->trouble == HEARING_GOOD && health_is_awaited(core, link);
        return expected ? HINDRANCE_RECONNECTING : HINDRANCE_OFFLINE;
    }
    if (!text_equal(step_pin(rollout, host).text, step->stored.pin))
        return HINDRANCE_SPEC_CHANGED;
    return HINDRANCE_NONE;
}

bool step_is_between_phases(const struct step *step)
{
    return step_task(step) && step_task(step)->phase > 0;
}

bool step_is_retried(const struct step *step)
{
    return step->activity == ACTIVITY_IDLE && step->stored.state == STEP_PENDING &&
           step->stored.touched && !step->lane->rollout->stored.prestage &&
           (step->stored.at_gate || !step_is_between_phases(step));
}

bool step_is_lost_between_phases(const struct core *core, const struct step *step)
{
    const struct host *host = step_is_between_phases(step) ? step_host(core, step) : NULL;
    return host && !host_is_in_touch(host) && !host->spec.locked &&
           of_target(core, step, host) == HINDRANCE_OFFLINE;
}

/* The audit that decides whether this task is needed. A later phase has none: once the first has
 * run, the rest must, whatever the half-changed host looks like. */
static const struct audit *deciding_audit(const struct step *step, const struct host *host,
                                          size_t position)
{
    const struct task *task = &step->lane->rollout->tasks[position];
    return task->phase == 0 ? step_audit(host, task) : NULL;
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
    const struct host *host = step_host(core, step);
    for (size_t i = step->position; host && i < step->lane->rollout->task_count; i++) {
        const struct audit *audit = deciding_audit(step, host, i);
        if (audit && is_stuck_unknown(core, audit))
            return audit;
    }
    return NULL;
}

static enum hindrance of_audits(const struct core *core, const struct step *step,
                                const struct host *host)
{
    const struct rollout *rollout = step->lane->rollout;
    if (step_is_between_phases(step) || step_is_retried(step))
        return HINDRANCE_NONE;
    if (step_unknown_audit(core, step))
        return HINDRANCE_UNKNOWN;
    bool needed = rollout->stored.force || step->stored.touched;
    for (size_t i = step->position; i < rollout->task_count; i++) {
        const struct audit *audit = deciding_audit(step, host, i);
        if (!audit)
            continue;
        if (audit->status == STATUS_UNKNOWN ||
            (step->opened && !audit_is_answered(audit, step->opening_ticket)))
            return HINDRANCE_AUDITING;
        needed |= audit->status == STATUS_OUT_OF_SYNC;
    }
    return needed ? HINDRANCE_NONE : HINDRANCE_IN_SYNC;
}

static bool has_dated_fix_left(const struct step *step, const struct host *host)
{
    const struct rollout *rollout = step->lane->rollout;
    for (size_t i = step->position; i < rollout->task_count; i++) {
        const struct audit *audit = step_audit(host, &rollout->tasks[i]);
        if (audit && audit->binding->kind->fix_is_dated)
            return true;
    }
    return false;
}

static enum hindrance of_permission(const struct core *core, const struct step *step,
                                    const struct host *host)
{
    if (host->spec.locked)
        return HINDRANCE_LOCKED;
    if (host->health.identity.contest)
        return HINDRANCE_CONTESTED;
    if (core->isolation.active)
        return HINDRANCE_ISOLATED;
    /* A window governs when a step starts. One under way is not left half done. */
    bool awaits_window =
        host->subcloud->group->spec.window && !step->fixed && !step->lane->rollout->stored.prestage;
    if (!wall_clock_is_trusted(core) && (awaits_window || has_dated_fix_left(step, host)))
        return core->wall_clock.trust == CLOCK_DOUBTED ? HINDRANCE_CLOCK_DOUBTED
                                                       : HINDRANCE_CLOCK_UNSURE;
    if (!awaits_window)
        return HINDRANCE_NONE;
    int64_t wait_ms = subcloud_window_wait_ms(core, host->subcloud);
    return wait_ms < 0 ? HINDRANCE_TIMEZONE : wait_ms > 0 ? HINDRANCE_WINDOW : HINDRANCE_NONE;
}

enum hindrance hindrance_of(const struct core *core, const struct step *step)
{
    const struct host *host = step_host(core, step);
    if (step_is_lost_between_phases(core, step))
        return rollouts_holder(core, step->lane->name, step->name) ? HINDRANCE_HOST_BUSY
                                                                   : HINDRANCE_NONE;
    enum hindrance hindrance = of_target(core, step, host);
    bool is_away = hindrance == HINDRANCE_OFFLINE || hindrance == HINDRANCE_RECONNECTING;
    if (!host || (hindrance != HINDRANCE_NONE && !(is_away && step_is_retried(step))))
        return hindrance;
    hindrance = of_audits(core, step, host);
    if (hindrance == HINDRANCE_NONE)
        hindrance = of_permission(core, step, host);
    if (hindrance == HINDRANCE_NONE && rollouts_holder(core, step->lane->name, step->name))
        hindrance = HINDRANCE_HOST_BUSY;
    return hindrance;
}

enum hindrance hindrance_to_fix(const struct core *core, const struct step *step)
{
    const struct host *host = step_host(core, step);
    enum hindrance hindrance = of_target(core, step, host);
    return host && hindrance == HINDRANCE_NONE ? of_permission(core, step, host) : hindrance;
}

bool step_may_fix(const struct core *core, const struct step *step)
{
    return rollout_may_fix(step->lane->rollout) && hindrance_to_fix(core, step) == HINDRANCE_NONE;
}

bool step_is_urgent(const struct core *core, const struct step *step)
{
    const struct host *host = step_host(core, step);
    for (size_t i = step->position; host && i < step->lane->rollout->task_count; i++) {
        const struct audit *audit = deciding_audit(step, host, i);
        if (audit && audit->urgent)
            return true;
    }
    return false;
}
