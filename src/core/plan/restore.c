#include "core/plan/restore.h"

#include <stdlib.h>

#include "core/audit/audit_record.h"
#include "core/health/health_record.h"
#include "core/model/event_recorder.h"
#include "core/model/state.h"
#include "core/plan/access.h"
#include "core/record/history.h"
#include "core/rollout/target.h"

#define RESTORED_ADMIN_NAME "admin-restored"

/* Numbers that others have seen since the backup must not come again, and nothing that survives
 * says how far they had got. So each moves on by the clock, at a pace that no controller keeps up,
 * which also tells two restores of one backup apart. */
#define EPOCH_LEAP 1000000
#define REVISION_LEAP 1000000
#define EVENTS_PER_MS 1000
#define EVENT_LEAP 1000000000
#define ROLLOUT_LEAP 1000

int plan_backup(struct change *change)
{
    batch_put(&change->batch, json_pack("{so}", "started_at", json_time(change->now.wall_ms)),
              "note/last-backup");
    change_describe(change, "backup-started", CONTROLLER_ENTITY, "started a backup");
    change->changes_nothing = true;
    return 0;
}

/* Leap only if the clock is behind. A number that is ahead of the clock could come again, from
 * another restore before the clock has caught up. */
static int64_t move_on(int64_t known, int64_t by_clock, int64_t leap)
{
    return by_clock > known ? by_clock : known + leap;
}

static void move_epoch(const struct core *core, const struct restore_terms *terms,
                       struct batch *batch)
{
    int64_t known = max_ms((int64_t)core->epoch, (int64_t)terms->replaced_epoch);
    json_int_t epoch = move_on(known, core->now.wall_ms, EPOCH_LEAP);
    batch_put(
        batch,
        json_pack("{sI sI}", "epoch", epoch, "away_wall_ms", (json_int_t)terms->backup_wall_ms),
        EPOCH_KEY);
}

/* The new record has no event of the last change, which record_event() saves. */
static void move_revision(const struct core *core, struct batch *batch)
{
    json_int_t known = (json_int_t)core->fleet.revision;
    json_int_t revision = move_on(known, core->now.wall_ms, REVISION_LEAP);
    batch_put(batch, json_pack("{sI}", "revision", revision), REVISION_KEY);
    batch_put(batch, json_pack("{sI}", "backup_revision", known), HISTORY_RESTORE_KEY,
              (uint64_t)revision);
}

static void move_rollout_ids(const struct core *core, const struct restore_terms *terms,
                             struct batch *batch)
{
    int64_t age_s = max_ms(core->now.wall_ms - terms->backup_wall_ms, 0) / SECOND_MS;
    json_int_t id = (json_int_t)rollouts_next_id(core) + ROLLOUT_LEAP + age_s;
    batch_put(batch, json_pack("{sI}", "least_rollout_id", id), RESTORED_KEY);
}

/* Whether the rollout has a fix after its first that is run whatever an audit says. */
static bool goes_on_blindly(const struct rollout *rollout)
{
    for (size_t i = 1; i < rollout->task_count; i++) {
        if (rollout->stored.force || rollout->tasks[i].phase > 0)
            return true;
    }
    return false;
}

/* Whether the step would go on to a hook, a reboot or an undo, which no pause or audit holds back.
 * Its host has long since been kept or undone, and may have been changed again. */
static bool would_act_unasked(const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    return rollout_sees_steps_through(rollout) || rollout->stored.undoes ||
           step->trial.reboot_due || step->stored.fix_reboot;
}

static void drop_lease(json_t *record)
{
    json_t *trial = json_copy(json_object_get(record, "trial"));
    if (!trial)
        return;
    json_object_del(trial, "leased");
    json_object_del(trial, "undo_due");
    json_put(record, "trial", trial);
}

static void doubt_step(const struct core *core, const struct step *step, struct batch *batch)
{
    const struct rollout *rollout = step->lane->rollout;
    bool running = step->stored.state == STEP_RUNNING;
    bool on_trial = !step_is_over(step) && (running || step->stored.touched);
    bool fails =
        step->trial.undo_due || (on_trial && (goes_on_blindly(rollout) || would_act_unasked(step)));
    if (!running && !fails)
        return;
    json_t *record = json_copy(step->stored.json);
    /* An agent remembers only its latest fixes, so its "never started" no longer proves anything.
     * From another boot that is not believed, and an audit decides. */
    json_put_text(record, "boot_id", "");
    if (fails) {
        drop_lease(record);
        json_put_text(record, "state", step_state_names[STEP_FAILED]);
        json_put_flag(record, "touched", true);
        json_put_int(record, "finished_wall_ms", core->now.wall_ms);
        json_put_text(record, "detail",
                      "it was under way at the backup, and no audit can tell how far it got");
    }
    batch_put(batch, record, STEP_KEY, rollout->name, step->lane->name, step->name);
}

/* Pause a rollout that had not ended, and return whether it now waits for an operator. Nobody
 * watches an automatic fix, so that is aborted. */
static bool halt_rollout(const struct core *core, const struct rollout *rollout,
                         struct batch *batch)
{
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps)
            doubt_step(core, step, batch);
    }
    if (rollout->stored.ended)
        return false;
    bool pauses =
        !rollout->stored.aborted && (!rollout_is_automatic(rollout) || rollout->stored.enforces);
    json_t *record = json_copy(rollout->stored.json);
    json_object_del(record, "still_heals");
    if (pauses)
        json_put_text(record, "paused",
                      "the controller was restored from a backup, and sites may be ahead of that");
    else
        rollout_put_abort(record, rollout);
    batch_put(batch, record, ROLLOUT_KEY, rollout->name);
    return pauses;
}

/* An automatic fix could take a target back to what the backup asks, so bar every audit that has a
 * fix. */
static void bar_auto_fixes(const struct target *target, struct batch *batch)
{
    INDEX_FOREACH(const struct audit, audit, &target->audits) {
        if (!task_audit(target, &(struct task){.check = audit->name}))
            continue;
        char *key = audit_key(audit, RESTORE_BAR_NAME);
        batch_put(batch, json_object(), "%s", key);
        free(key);
    }
}

static void bar_subcloud(const struct subcloud *subcloud, struct batch *batch)
{
    if (subcloud_is_polled(subcloud))
        bar_auto_fixes(&subcloud->target, batch);
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        if (host->spec.key)
            bar_auto_fixes(&host->target, batch);
    }
}

/* A host that stays silent may have been locked, deleted or recovered since the backup. */
static void bar_recoveries(struct subcloud *subcloud, struct batch *batch)
{
    if (subcloud->hosts.count == 0)
        return;
    INDEX_FOREACH(struct host, host, &subcloud->hosts)
        host->health.recovery_tried = true;
    health_records_save(subcloud, batch);
}

static void record_event(struct core *core, const struct restore_terms *terms, struct batch *batch)
{
    struct event_log *log = &core->events;
    uint64_t last_stored = log->next_seq - 1;
    event_record_change(core, core->past.last_event, core->fleet.revision);
    log->next_seq =
        (uint64_t)move_on((int64_t)log->next_seq, core->now.wall_ms * EVENTS_PER_MS, EVENT_LEAP);
    event_record(core, "controller-restored", CONTROLLER_ENTITY,
                 "the controller was restored from a backup of %s; " RESTORE_WARNING,
                 time_text(terms->backup_wall_ms).text);
    for (size_t i = event_log_after(log, last_stored); i < log->count; i++) {
        struct unsaved *unsaved = &(*event_log_slot(log, i))->unsaved;
        unsaved->save(unsaved, batch);
    }
}

size_t restore_plan(struct core *core, const struct restore_terms *terms, struct batch *batch)
{
    size_t paused = 0;
    move_epoch(core, terms, batch);
    move_revision(core, batch);
    move_rollout_ids(core, terms, batch);
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.all)
        paused += halt_rollout(core, rollout, batch);
    INDEX_FOREACH(struct subcloud, subcloud, &core->fleet.subclouds) {
        bar_subcloud(subcloud, batch);
        bar_recoveries(subcloud, batch);
    }
    record_event(core, terms, batch);
    return paused;
}

char *restore_plan_admin(const struct core *core, const char *token_sha256, struct batch *batch,
                         struct error *err)
{
    char *name = xstrdup(RESTORED_ADMIN_NAME);
    for (size_t number = 2; index_find(&core->fleet.users, name); number++) {
        free(name);
        name = xasprintf(RESTORED_ADMIN_NAME "-%zu", number);
    }
    struct change change = {.now = core->now};
    if (plan_user_create(core, name, "admin", token_sha256, &change, err) < 0)
        xstrset(&name, NULL);
    batch_move(batch, &change.batch);
    change_fini(&change);
    return name;
}
