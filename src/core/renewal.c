#include "core/renewal.h"

#include <stdlib.h>

#include "core/rollout_engine.h"

#define GATHER_MS 250 /* For hosts that fall due together to share a rollout. */
#define LOOK_AGAIN_MS (10 * SECOND_MS)
#define HOST_GAP_MS (2 * SECOND_MS)      /* In case something keeps undoing the fix. */
#define LIVE_MAX (ROLLOUTS_LIVE_MAX / 2) /* The rest are kept for operators. */

/* A fix through a site restarts the API by which we reach it, so not all of them at once. */
#define SITES_AT_ONCE 20

#define RETRY_FIRST_MS SECOND_MS
#define RETRY_IN_VAIN_MS HOUR_MS /* Each try would restart that API again, for nothing. */
#define FAILURES_BEFORE_ALARM 3

bool renewal_is_automatic(const struct audit *audit)
{
    const struct check_kind *kind = audit->binding->kind;
    return kind->automatic & (audit->host ? CHECK_ON_AGENT : CHECK_THROUGH_SITE) &&
           (!kind->needs_issuer || audit->subcloud->spec.issuer);
}

bool renewal_keeps_failing(const struct audit *audit)
{
    return audit->failed_fixes && audit->failed_fixes->count >= FAILURES_BEFORE_ALARM;
}

void renewal_forget_failures(struct audit *audit)
{
    if (audit->failed_fixes)
        free(audit->failed_fixes->last);
    free(audit->failed_fixes);
    audit->failed_fixes = NULL;
}

/* At most half of retry_max passes before the next try, which leaves the rest for the fix. */
void renewal_note_failure(struct core *core, struct audit *audit, const char *why, bool in_vain)
{
    if (!renewal_is_automatic(audit) || !audit->binding->kind->fix_is_retried)
        return;
    if (!audit->failed_fixes)
        audit->failed_fixes = NEW(struct failed_fixes);
    struct failed_fixes *failed = audit->failed_fixes;
    int64_t cap_ms = audit->check->spec.retry_max_ms / 2;
    int64_t wait_ms = backoff_ms(min_ms(RETRY_FIRST_MS, cap_ms), cap_ms, ++failed->count);
    failed->retry_ms = core->now.mono_ms + (in_vain ? RETRY_IN_VAIN_MS : wait_ms);
    if (in_vain)
        failed->count += FAILURES_BEFORE_ALARM;
    xstrset(&failed->last, why);
    audit_refresh(core, audit);
}

/* A pause may last for months, and a fix that is retried must not wait for it. */
static bool is_left_to_renewal(const struct rollout *rollout, const struct step *step)
{
    return step->state == STEP_FAILED || (rollout->stored.paused && step->state != STEP_RUNNING);
}

/* A live rollout has it in hand, or a fix has failed and waits for an operator. */
static bool is_spoken_for(const struct core *core, const struct host *host,
                          const struct audit *audit)
{
    for (size_t i = core->rollouts.all.count; i-- > 0;) {
        const struct rollout *rollout = index_at(&core->rollouts.all, i);
        const struct step *step = rollout_step(rollout, host->subcloud->name, host->name);
        if (!step || !rollout_fixes(rollout, audit->name))
            continue;
        if (step->state == STEP_COMPLETE)
            return llabs(core->now.wall_ms - step->stored.finished_wall_ms) < HOST_GAP_MS;
        if (audit->binding->kind->fix_is_retried && is_left_to_renewal(rollout, step))
            return false;
        if (step->state != STEP_SKIPPED)
            return !rollout->stored.aborted;
    }
    return false;
}

/* Else two checks would take turns to undo each other, and to reload a service, for ever. */
static bool would_undo_another(const struct audit *audit)
{
    const struct binding *own = audit->binding;
    if (!audit->host)
        return false;
    INDEX_FOREACH(const struct audit, other, &audit->host->audits) {
        if (other->status == STATUS_IN_SYNC && other->binding->kind == own->kind &&
            own->kind->contradicts && own->kind->contradicts(own->spec, other->binding->spec))
            return true;
    }
    return false;
}

static bool wants_fix(const struct host *host, const struct audit *audit)
{
    return audit && audit->status == STATUS_OUT_OF_SYNC && renewal_is_automatic(audit) &&
           !audit->held && !audit->beyond_fix && host_is_in_touch(host) &&
           !(host->link && host->link->read_only) &&
           host->subcloud->spec.management == MANAGEMENT_MANAGED;
}

/* Only hosts that can be fixed now are taken, so that these rollouts end and do not pile up. */
static bool is_due(const struct core *core, const struct host *host, void *context)
{
    struct renewal *renewal = context;
    const struct audit *audit = step_audit(host, &(struct task){.check = renewal->check->name});
    if (!wants_fix(host, audit))
        return false;
    if (audit->failed_fixes && core->now.mono_ms < audit->failed_fixes->retry_ms) {
        renewal->retry_ms = min_ms(renewal->retry_ms, audit->failed_fixes->retry_ms);
        return false;
    }
    renewal->waiting = true;
    return (!audit->host || host->health.reachable) && !host->spec.locked &&
           !host->health.identity.contest && !core->isolation.active &&
           wall_clock_is_trusted(core) && subcloud_window_wait_ms(core, host->subcloud) == 0 &&
           !is_spoken_for(core, host, audit) && !would_undo_another(audit);
}

static bool has_room(const struct rollouts *rollouts)
{
    size_t live = 0;
    INDEX_FOREACH(const struct rollout, rollout, &rollouts->live)
        live += rollout_is_automatic(rollout);
    return live < LIVE_MAX;
}

static void drop_draft(struct renewal *renewal)
{
    rollout_draft_free(renewal->draft);
    renewal->draft = NULL;
}

/* Begin the draft for the next check that has hosts to fix. Returns whether there is one. */
static bool draft_next(const struct core *core, struct renewal *renewal)
{
    const struct index *checks = &core->fleet.checks;
    size_t next = renewal->check ? index_after(checks, renewal->check->name) : 0;
    while (!renewal->draft && next < checks->count) {
        const struct check *check = renewal->check = index_at(checks, next++);
        if (!check->spec.kind->automatic || check->subclouds[STATUS_OUT_OF_SYNC] == 0)
            continue;
        struct error ignored;
        int at_once =
            check->spec.kind->automatic & CHECK_THROUGH_SITE ? SITES_AT_ONCE : ROLLOUT_LIMIT_MAX;
        json_t *written = json_pack("{s[s] si si}", "checks", check->name, "max_parallel", at_once,
                                    "max_failures", ROLLOUT_LIMIT_MAX);
        renewal->draft = rollout_draft_new(core, written, is_due, renewal, &ignored);
        json_decref(written);
        if (renewal->draft && check->spec.kind->fix_is_retried)
            json_put_flag(renewal->draft->rollout->stored.json, "retried", true);
    }
    return renewal->draft != NULL;
}

static int plan(struct write *write, const struct core *core, struct change *change,
                struct error *err)
{
    struct renewal *renewal = CONTAINER_OF(write, struct renewal, write);
    if (!renewal->check) {
        renewal->started = false;
        renewal->retry_ms = NEVER;
        renewal->waiting = !has_room(&core->rollouts);
        if (renewal->waiting)
            return 0;
    }
    if (!renewal->draft && !draft_next(core, renewal))
        return 0;
    int rc = rollout_draft_advance(core, renewal->draft, err);
    if (rc < 0)
        drop_draft(renewal); /* No host of this check is due, but one of the next may be. */
    if (rc != 0)
        return PLAN_UNFINISHED;
    renewal->started =
        plan_rollout_from_draft(core, renewal->draft->rollout, RENEWAL_USER, change, err) == 0;
    return 0;
}

static void look_within(struct core *core, int64_t delay_ms)
{
    struct timer *timer = &core->renewal.timer;
    if (!timer->slot || core->now.mono_ms + delay_ms < timer->at_ms)
        timers_set(&core->timers, timer, core->now.mono_ms + delay_ms);
}

static void done(struct write *write, const struct error *err)
{
    struct core *core = CONTAINER_OF(write, struct core, renewal.write);
    struct renewal *renewal = &core->renewal;
    renewal->writing = false;
    drop_draft(renewal);
    renewal->check = NULL;
    if (err || renewal->started || renewal->waiting)
        look_within(core, renewal->started && !err ? GATHER_MS : LOOK_AGAIN_MS);
    if (!err && renewal->retry_ms != NEVER)
        look_within(core, max_ms(renewal->retry_ms - core->now.mono_ms, GATHER_MS));
}

static void on_timer(void *context, struct timer *timer)
{
    (void)timer;
    struct error ignored;
    struct core *core = context;
    struct renewal *renewal = &core->renewal;
    if (renewal->writing) {
        look_within(core, GATHER_MS);
        return;
    }
    renewal->write = (struct write){.user = RENEWAL_USER, .plan = plan, .done = done};
    renewal->writing = writer_submit(core, &renewal->write, &ignored) == 0;
    if (!renewal->writing)
        look_within(core, LOOK_AGAIN_MS);
}

void renewal_wanted(struct core *core)
{
    core->renewal.timer.fire = on_timer;
    look_within(core, GATHER_MS);
}
