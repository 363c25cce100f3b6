#include "core/rollout/target.h"

#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/spec/starlingx.h"

/* `name` is a host's, or NULL for the subcloud as a whole. */
static struct target *find(const struct core *core, const char *subcloud_name, const char *name)
{
    struct subcloud *subcloud = index_find(&core->fleet.subclouds, subcloud_name);
    if (!subcloud)
        return NULL;
    if (!name)
        return &subcloud->target;
    struct host *host = index_find(&subcloud->hosts, name);
    return host ? &host->target : NULL;
}

static struct target *find_by_name(const struct core *core, const struct step *step)
{
    return find(core, step->lane->name, step->host);
}

static struct target *if_fixable(struct target *target)
{
    return target && (target->host || subcloud_is_polled(target->subcloud)) ? target : NULL;
}

struct target *step_target(const struct core *core, const struct step *step)
{
    return if_fixable(find_by_name(core, step));
}

struct target *target_by_key(const struct core *core, const char *subcloud, const char *key)
{
    return if_fixable(find(core, subcloud, target_key_is_host(key) ? key : NULL));
}

void step_occupy_target(struct core *core, struct step *step)
{
    struct target *target = find_by_name(core, step);
    if (!target)
        return;
    step->shares_target |= target_is_taken(target, step);
    target->step = step;
}

void step_vacate_target(struct core *core, struct step *step)
{
    struct rollouts *rollouts = &core->rollouts;
    struct target *target = find_by_name(core, step);
    if (!target || target->step != step)
        return;
    if (step->shares_target)
        target_find_step(core, target);
    else if (!step_has_target_in_hand(step))
        target->step = NULL;
    step->shares_target &= target->step == step;
    if (!target->step && listing_first(&rollouts->target_waits, step->label)) {
        json_put_flag(rollouts->freed_targets, step->label, true);
        rollouts->review_due = true;
    }
}

/* If all that wait for a target were woken at once, all but one would only find it taken again. */
void targets_offer_freed(struct core *core)
{
    struct rollouts *rollouts = &core->rollouts;
    const char *label;
    json_t *ignored;
    void *next;
    json_object_foreach_safe(rollouts->freed_targets, next, label, ignored) {
        struct listing *wait = listing_first(&rollouts->target_waits, label);
        struct step *step = wait ? CONTAINER_OF(wait, struct step, wait) : NULL;
        const struct target *target = step ? find_by_name(core, step) : NULL;
        if (target && !target->step)
            mark_step_dirty(core, step);
        else
            json_object_del(rollouts->freed_targets, label);
    }
}

bool target_is_taken(const struct target *target, const struct step *step)
{
    return target->step && target->step != step;
}

void target_find_step(const struct core *core, struct target *target)
{
    target->step = NULL;
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        const struct lane *lane = index_find(&rollout->lanes, target->subcloud->name);
        struct step *step = lane ? index_find(&lane->steps, target_key(target)) : NULL;
        if (step && step_has_target_in_hand(step)) {
            step->shares_target = true;
            target->step = step;
            return;
        }
    }
}

bool target_is_in_touch(const struct target *target)
{
    return target->host ? target->host->link != NULL : target->subcloud->health.online;
}

bool target_is_locked(const struct target *target)
{
    return target->host && target->host->spec.locked;
}

bool target_is_read_only(const struct target *target)
{
    return target->host && target->host->link && target->host->link->read_only;
}

bool target_has_duplicate(const struct target *target)
{
    return target->host && target->host->health.identity.duplicate;
}

bool target_can_undo(const struct target *target)
{
    return target->host && target->host->link && target->host->link->can_undo;
}

const char *target_why_no_fixes(const struct target *target)
{
    if (target->subcloud->spec.management != MANAGEMENT_MANAGED)
        return "its subcloud is no longer managed";
    if (target_is_locked(target))
        return "it is locked";
    if (!target_is_in_touch(target) || (target->host && !target->host->health.reachable))
        return "it is offline";
    return target_has_duplicate(target) ? "two agents use its identity" : NULL;
}

bool target_takes_fixes(const struct target *target)
{
    return !target_why_no_fixes(target);
}

struct audit *task_audit(const struct target *target, const struct task *task)
{
    struct audit *audit = index_find(&target->audits, task->check);
    if (!audit)
        return NULL;
    const struct check_spec *spec = &audit->check->spec;
    bool has_command = spec->fix || spec->phases;
    if (target->host)
        return has_command || spec->kind->fix_input ? audit : NULL;

    /* A command of the operator's never runs on the controller. */
    bool fixable = !has_command && spec->places & CHECK_FIXED_THROUGH_API &&
                   !starlingx_lacks_issuer(spec->kind, &target->subcloud->spec);
    return fixable ? audit : NULL;
}

bool rollout_concerns(const struct rollout *rollout, const struct target *target)
{
    if (rollout->stored.mode == FIX_MODE_FINALIZE && target->host)
        return false; /* An agent leaves nothing open. */
    for (size_t i = 0; i < rollout->task_count; i++) {
        if (task_audit(target, &rollout->tasks[i]))
            return true;
    }
    return false;
}

struct step *target_fixing_step(const struct target *target, const char *fix_id)
{
    struct step *step = target->step;
    bool waits =
        step && step->activity == ACTIVITY_FIXING && text_equal(step->stored.fix_id, fix_id);
    return waits ? step : NULL;
}
