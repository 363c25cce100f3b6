#include "core/draft/auto_fix.h"

#include <stdlib.h>

#include "core/audit/auto_fix_state.h"
#include "core/draft/draft.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/model/write_queue.h"
#include "core/rollout/pin.h"
#include "core/rollout/target.h"

/* An automatic fix that is due but could not start is considered again after this long. */
#define LOOK_AGAIN_MS (10 * SECOND_MS)

/* The least time between two automatic fixes of one check on one target, in case something keeps
 * undoing the fix. A fix that comes due sooner waits for the next look. */
#define TARGET_GAP_MS (2 * SECOND_MS)

/* With this many automatic rollouts live, further fixes wait. The rest are kept for operators. */
#define LIVE_MAX (ROLLOUTS_LIVE_MAX / 2)

/* A fix of a polled subcloud restarts the API by which we reach it, so only this many run at once
 * in a rollout. The others wait their turn. */
#define POLLED_AT_ONCE 20

/* A pause may last for months, and a fix that is retried must not wait for it. */
static bool is_left_to_auto_fix(const struct rollout *rollout, const struct step *step)
{
    return step->state == STEP_FAILED || step->state == STEP_UNDONE ||
           (rollout->stored.paused && step->state != STEP_RUNNING);
}

/* Whether a live rollout has the audit in hand, or its fix has failed and waits for an operator. */
static bool is_spoken_for(const struct core *core, const struct target *target,
                          const struct audit *audit)
{
    for (size_t i = core->rollouts.all.count; i-- > 0;) {
        const struct rollout *rollout = index_at(&core->rollouts.all, i);
        const struct step *step = rollout_step(rollout, target);
        if (!step || !rollout_fixes(rollout, audit->name) || rollout->stored.undoes ||
            rollout->stored.enforces)
            continue;
        if (step->state == STEP_COMPLETE)
            return llabs(core->now.wall_ms - step->stored.finished_wall_ms) < TARGET_GAP_MS;
        if (step->state == STEP_UNDONE && step->trial.end == TRIAL_CALLED_OFF)
            return !rollout_changed_check(core, rollout);
        if (binding_kind(audit->binding)->fix_is_retried && is_left_to_auto_fix(rollout, step))
            return false;
        if (step->state != STEP_SKIPPED)
            return !rollout->stored.aborted;
    }
    return false;
}

/* Whether the fix would put another check out of sync. The two would then take turns to undo each
 * other, and to reload a service, for ever. */
static bool would_undo_another(const struct audit *audit)
{
    const struct binding *own = audit->binding;
    if (!audit->host)
        return false;
    INDEX_FOREACH(const struct audit, other, &audit->host->target.audits) {
        if (other->status == STATUS_IN_SYNC && binding_kind(other->binding) == binding_kind(own) &&
            binding_kind(own)->contradicts &&
            binding_kind(own)->contradicts(binding_spec(own), binding_spec(other->binding)))
            return true;
    }
    return false;
}

static bool wants_fix(const struct target *target, const struct audit *audit)
{
    return audit && audit->status == STATUS_OUT_OF_SYNC && audit_is_auto_fixed(audit) &&
           !audit->auto_fix.barred && !audit->auto_fix.beyond_fix && target_is_in_touch(target) &&
           !target_is_read_only(target) && target->subcloud->spec.management == MANAGEMENT_MANAGED;
}

/* Only targets that can be fixed now are taken, so that these rollouts end and do not pile up. */
static bool is_due(const struct core *core, const struct target *target, void *context)
{
    struct auto_fix *auto_fix = context;
    const struct audit *audit = task_audit(target, &(struct task){.check = auto_fix->check->name});
    if (!wants_fix(target, audit))
        return false;
    if (audit_trouble(audit)->failed_fixes &&
        core->now.mono_ms < audit_trouble(audit)->failed_fixes->retry_ms) {
        auto_fix->retry_ms =
            min_ms(auto_fix->retry_ms, audit_trouble(audit)->failed_fixes->retry_ms);
        return false;
    }
    auto_fix->waiting = true;
    return (!target->host || target->host->health.reachable) && !target_is_locked(target) &&
           !target_has_duplicate(target) && !core->isolation.active &&
           wall_clock_is_trusted(core) && subcloud_window_wait_ms(core, target->subcloud) == 0 &&
           !is_spoken_for(core, target, audit) && !would_undo_another(audit);
}

static bool has_room(const struct rollouts *rollouts)
{
    size_t live = 0;
    INDEX_FOREACH(const struct rollout, rollout, &rollouts->live)
        live += rollout_is_automatic(rollout) && !rollout->stored.enforces;
    return live < LIVE_MAX;
}

static void drop_draft(struct auto_fix *auto_fix)
{
    rollout_draft_free(auto_fix->draft);
    auto_fix->draft = NULL;
}

/* Begin the draft for the next check that has targets to fix. Returns whether there is one. */
static bool draft_next(const struct core *core, struct auto_fix *auto_fix)
{
    const struct index *checks = &core->fleet.checks;
    size_t next = auto_fix->check ? index_after(checks, auto_fix->check->name) : 0;
    while (!auto_fix->draft && next < checks->count) {
        const struct check *check = auto_fix->check = index_at(checks, next++);
        if (!check->spec.kind->automatic || check->spec.enforce ||
            check->subclouds[STATUS_OUT_OF_SYNC] == 0)
            continue;
        struct error ignored;
        int at_once =
            check->spec.kind->automatic & CHECK_THROUGH_API ? POLLED_AT_ONCE : ROLLOUT_LIMIT_MAX;
        json_t *written = json_pack("{s[s] si si}", "checks", check->name, "max_parallel", at_once,
                                    "max_failures", ROLLOUT_LIMIT_MAX);
        auto_fix->draft = rollout_draft_new(core, written, is_due, auto_fix, &ignored);
        json_decref(written);
        if (auto_fix->draft && check->spec.kind->fix_is_retried)
            json_put_flag(auto_fix->draft->rollout->stored.json, "retried", true);
    }
    return auto_fix->draft != NULL;
}

static int plan_auto_fix(struct write *write, const struct core *core, struct change *change,
                         struct error *err)
{
    struct auto_fix *auto_fix = CONTAINER_OF(write, struct auto_fix, write);
    if (!auto_fix->check) {
        auto_fix->started = false;
        auto_fix->retry_ms = NEVER;
        auto_fix->waiting = !has_room(&core->rollouts);
        if (auto_fix->waiting)
            return 0;
    }
    if (!auto_fix->draft && !draft_next(core, auto_fix))
        return 0;
    int rc = rollout_draft_advance(core, auto_fix->draft, err);
    if (rc < 0)
        drop_draft(auto_fix); /* No target of this check is due; try the next check. */
    if (rc != 0)
        return PLAN_UNFINISHED;
    auto_fix->started =
        plan_rollout_from_draft(core, auto_fix->draft->rollout, AUTO_FIX_USER, change, err) == 0;
    return 0;
}

static void auto_fix_done(struct write *write, const struct error *err)
{
    struct core *core = CONTAINER_OF(write, struct core, auto_fix.write);
    struct auto_fix *auto_fix = &core->auto_fix;
    auto_fix->writing = false;
    drop_draft(auto_fix);
    auto_fix->check = NULL;
    if (err || auto_fix->started || auto_fix->waiting)
        mark_auto_fix_dirty(core, auto_fix->started && !err ? AUTO_FIX_GATHER_MS : LOOK_AGAIN_MS);
    if (!err && auto_fix->retry_ms != NEVER)
        mark_auto_fix_dirty(core,
                            max_ms(auto_fix->retry_ms - core->now.mono_ms, AUTO_FIX_GATHER_MS));
}

static void on_timer(void *context, struct timer *timer)
{
    (void)timer;
    struct error ignored;
    struct core *core = context;
    struct auto_fix *auto_fix = &core->auto_fix;
    if (auto_fix->writing) {
        mark_auto_fix_dirty(core, AUTO_FIX_GATHER_MS);
        return;
    }
    auto_fix->write =
        (struct write){.user = AUTO_FIX_USER, .plan = plan_auto_fix, .done = auto_fix_done};
    auto_fix->writing = writer_submit(core, &auto_fix->write, &ignored) == 0;
    if (!auto_fix->writing)
        mark_auto_fix_dirty(core, LOOK_AGAIN_MS);
}

void auto_fix_init(struct core *core)
{
    core->auto_fix.timer.fire = on_timer;
}
