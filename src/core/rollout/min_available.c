#include "core/rollout/min_available.h"

#include "core/model/state.h"
#include "core/rollout/target.h"

static bool leaves_host_down(const struct step *step)
{
    const struct trial *trial = &step->trial;
    if (step->state == STEP_SKIPPED ||
        (step_is_over(step) && !rollout_has_open_failures(step->lane->rollout)))
        return false;
    return step_left_drained(step) || (trial->leased && step->lease.news == LEASE_UNDOING) ||
           (step->is_failure && trial_left_change(trial) && !trial->undo_declined);
}

/* A step that failed after its last fix may have failed for any of them. */
static bool fixes_what_failed(const struct rollout *rollout, const struct step *down)
{
    if (step_task(down))
        return rollout_fixes(rollout, step_task(down)->check);
    const json_t *checks = down->trial.fixed_checks;
    for (size_t i = 0; i < json_array_size(checks); i++) {
        if (!rollout_fixes(rollout, json_string_value(json_array_get(checks, i))))
            return false;
    }
    return true;
}

/* Whether a later step has put right what this one left, and has put the host back in service. */
static bool is_made_good(const struct step *down, const struct step *later)
{
    const struct rollout *rollout = later->lane->rollout;
    return step_is_over(down) && later->state == STEP_COMPLETE &&
           rollout->stored.mode == FIX_MODE_WHOLE &&
           later->stored.finished_wall_ms >= down->stored.finished_wall_ms &&
           fixes_what_failed(rollout, down) &&
           (!step_left_drained(down) || rollout->stored.policy.after);
}

/* The step that ended later may belong to an older rollout, which was retried. */
static bool has_been_made_good(const struct core *core, const struct step *down)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.all) {
        const struct step *other = rollout_step_like(rollout, down);
        if (other && is_made_good(down, other))
            return true;
    }
    return false;
}

size_t rollout_count_left_drained(const struct core *core, const struct rollout *rollout)
{
    size_t count = 0;
    for (size_t i = 0; rollout->counts[STEP_FAILED] > 0 && i < rollout->lanes.count; i++) {
        const struct lane *lane = index_at(&rollout->lanes, i);
        INDEX_FOREACH(const struct step, step, &lane->steps)
            count += step->state == STEP_FAILED && step_left_drained(step) &&
                     step_target(core, step) && !has_been_made_good(core, step);
    }
    return count;
}

static bool is_left_down(const struct core *core, const struct target *target)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.all) {
        bool matters = rollout->failures > 0 || rollout_has_work_left(rollout);
        const struct step *step = matters ? rollout_step(rollout, target) : NULL;
        if (step && leaves_host_down(step) && !has_been_made_good(core, step))
            return true;
    }
    return false;
}

/* Whether the host is in service, but for any step that has a slot on it. */
static bool is_serving(const struct core *core, const struct rollout *rollout,
                       const struct host *host)
{
    if (!host->health.reachable || host->spec.locked || is_left_down(core, &host->target))
        return false;
    INDEX_FOREACH(const struct audit, audit, &host->target.audits) {
        if (audit->urgent || (audit->conclusive == STATUS_OUT_OF_SYNC &&
                              json_list_has(rollout->stored.policy.gates, audit->name)))
            return false;
    }
    return true;
}

static size_t minimum_of(const struct core *core, const struct lane *lane,
                         const struct subcloud *subcloud)
{
    size_t minimum = lane->rollout->stored.policy.min_available;
    for (size_t i = 0; minimum < core->rollouts.minimum_max && i < subcloud->hosts.count; i++) {
        const struct host *host = index_at(&subcloud->hosts, i);
        const struct step *step = host->target.step;
        size_t theirs = step ? step->lane->rollout->stored.policy.min_available : 0;
        minimum = theirs > minimum ? theirs : minimum;
    }
    return minimum;
}

/* Count until `spare_max` more than the minimum are in service. */
static struct headcount count_hosts(const struct core *core, const struct lane *lane,
                                    size_t spare_max, size_t *hosts_seen)
{
    const struct subcloud *subcloud = index_find(&core->fleet.subclouds, lane->name);
    if (!subcloud)
        return (struct headcount){.minimum = lane->rollout->stored.policy.min_available};
    struct headcount count = {.minimum = minimum_of(core, lane, subcloud)};
    for (size_t i = 0; count.minimum > 0 && i < subcloud->hosts.count; i++) {
        const struct host *host = index_at(&subcloud->hosts, i);
        ++*hosts_seen;
        if (target_is_worked_on(&host->target))
            count.at_work++;
        else
            count.in_service += is_serving(core, lane->rollout, host);
        if (count.in_service > count.minimum && count.in_service - count.minimum >= spare_max)
            break;
    }
    return count;
}

struct headcount lane_headcount(const struct core *core, const struct lane *lane)
{
    return count_hosts(core, lane, SIZE_MAX, &(size_t){0});
}

struct headcount lane_shortage(const struct core *core, const struct lane *lane, size_t *hosts_seen)
{
    struct headcount count = count_hosts(core, lane, 1, hosts_seen);
    return count.in_service > count.minimum ? (struct headcount){0} : count;
}

enum blocker headcount_blocker(const struct core *core, const struct headcount *count,
                               const struct step *step)
{
    const struct target *target = count->minimum > 0 ? step_target(core, step) : NULL;
    if (!target || !target->host || step->lane->rollout->stored.mode == FIX_MODE_PRESTAGE)
        return BLOCKER_NONE;
    bool serving = is_serving(core, step->lane->rollout, target->host);
    bool worked_on = target_is_worked_on(target);
    size_t others = count->in_service - (serving && !worked_on);
    size_t others_at_work = count->at_work - worked_on;

    /* A host that is down costs nothing, and a subcloud that is short of hosts needs it mended.
     * Such hosts go one at a time, in case they serve better than we know. */
    if (others >= count->minimum || (!serving && others_at_work == 0))
        return BLOCKER_NONE;
    return !serving || others + others_at_work >= count->minimum ? BLOCKER_OTHERS_AT_WORK
                                                                 : BLOCKER_MIN_AVAILABLE;
}

enum blocker step_headcount_blocker(const struct core *core, const struct step *step)
{
    struct headcount count = lane_shortage(core, step->lane, &(size_t){0});
    return headcount_blocker(core, &count, step);
}
