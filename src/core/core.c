#include "core/core.h"

#include <stdlib.h>

#include "core/apply/apply.h"
#include "core/apply/meta.h"
#include "core/apply/record_check.h"
#include "core/apply/rollouts.h"
#include "core/apply/writer.h"
#include "core/draft/auto_fix.h"
#include "core/draft/enforce.h"
#include "core/health/advance.h"
#include "core/health/alarm_causes.h"
#include "core/health/clock_vote.h"
#include "core/health/health.h"
#include "core/health/link_state.h"
#include "core/model/dirty.h"
#include "core/model/event_recorder.h"
#include "core/model/folded_log.h"
#include "core/model/state.h"
#include "core/model/write_queue.h"
#include "core/record/history.h"
#include "core/rollout/engine.h"

#define TIMERS_PER_RUN 100       /* Most send a probe, and the API waits meanwhile. */
#define DEADLINE_SLACK_MS_MAX 10 /* How late a host's silence may be noticed, to save wake-ups. */
#define SUMMARY_MS HOUR_MS       /* Between the log lines that sum up the fleet. */

void core_set_time(struct core *core, struct instant now)
{
    core_advance(core, now);
}

bool core_trusts_clock(struct core *core, struct instant now)
{
    core_advance(core, now);
    return wall_clock_is_trusted(core);
}

static void log_summary(void *context, struct timer *timer)
{
    struct core *core = context;
    const struct fleet *fleet = &core->fleet;
    log_folded(core, false, NULL, "%s: %s online, %s in sync, %s out of sync, %s unknown; %s",
               count_of(fleet->subclouds.count, "subcloud").text,
               count_text(fleet->totals.online).text,
               count_text(fleet->totals.sync[STATUS_IN_SYNC]).text,
               count_text(fleet->totals.sync[STATUS_OUT_OF_SYNC]).text,
               count_text(fleet->totals.sync[STATUS_UNKNOWN]).text,
               count_of(fleet->alarms.count, "alarm").text);
    timers_set(&core->timers, timer, core->now.mono_ms + SUMMARY_MS);
}

struct core *core_new(uint64_t seed, struct instant now)
{
    struct core *core = NEW(struct core);
    core->rng.state = seed;
    core->now = now;
    core->awake = (struct awake_clock){
        .clock_ms = 1, .ran_ms = now.mono_ms, .wake_ms = now.mono_ms, .grace_number = 1};
    core->unsaved.save = meta_save;
    core->summary.fire = log_summary;
    tree_cache_init(&core->trees);
    core->facts_pool.trees = &core->trees;
    writer_init(core);
    backlog_init(&core->backlog);
    event_log_init(&core->events);
    list_init(&core->health.dirty_evidence);
    list_init(&core->health.subcloud_alarms);
    list_init(&core->health.host_alarms);
    list_init(&core->health.finding_alarms);
    list_init(&core->isolation.recent);
    rollouts_init(core);
    auto_fix_init(core);
    enforcement_init(core);
    apply_init(core);
    return core;
}

int core_load(struct core *core, const char *key, json_t *body, struct error *err)
{
    if (text_starts_with(key, HISTORY_PREFIX))
        return 0;
    if (record_check(core, key, body, err) < 0)
        return -1;
    apply_record(core, key, body);
    tree_cache_trim(&core->trees);
    return 0;
}

void core_set_digest_key(struct core *core, const void *secret, size_t length)
{
    core->fleet.digest_key = digest_key_derive("muster digests", secret, length);
}

void core_set_timezones(struct core *core, struct timezone_table table)
{
    core->timezones = table;
}

void core_deliver_alarms(struct core *core)
{
    core->delivers_alarms = true;
}

void core_note_takeover(struct core *core)
{
    core->past.took_over = true;
}

static int plan_epoch(struct write *write, const struct core *core, struct change *change,
                      struct error *err)
{
    (void)write, (void)err;
    batch_put(&change->batch,
              json_pack("{sI sI}", "epoch", (json_int_t)core->epoch + 1, "away_wall_ms",
                        (json_int_t)core->past.alive_wall_ms),
              EPOCH_KEY);
    change_describe(change, "controller-started", CONTROLLER_ENTITY,
                    "the controller started with %s",
                    count_of(core->fleet.subclouds.count, "subcloud").text);
    return 0;
}

static void submit_epoch(void *context, struct timer *timer)
{
    struct error ignored;
    struct core *core = context;
    if (writer_submit(core, &core->epoch_write, &ignored) < 0)
        timers_set(&core->timers, timer, core->now.mono_ms + SECOND_MS);
}

static void epoch_done(struct write *write, const struct error *err)
{
    struct core *core = CONTAINER_OF(write, struct core, epoch_write);
    if (core->phase != CORE_STARTING)
        return;
    if (err) {
        log_folded(core, true, "cannot start", "cannot start yet: %s", err->text);
        timers_set(&core->timers, &core->epoch_retry, core->now.mono_ms + SECOND_MS);
        return;
    }
    core->phase = CORE_RUNNING;
    /* No heartbeat is stored, so this is the longest that we can have been away. */
    int64_t away_ms = llabs(core->now.wall_ms - core->past.alive_wall_ms);
    grace_begin(&core->awake, core->now.mono_ms, away_ms);
    /* A leader that froze or lost power closed no link. Its agents must first time out. */
    if (core->past.took_over)
        grace_add_patience(&core->awake, core->now.mono_ms, link_longest_timeout_ms(core));
    backlog_add(&core->backlog, &core->unsaved);
}

void core_start(struct core *core, struct instant now)
{
    core_advance(core, now);
    apply_end_sweep(core); /* Checks and groups were loaded before any subcloud. */
    rollouts_update_states(core);
    core->phase = CORE_STARTING;

    struct event_log *log = &core->events;
    if (log->count > 0)
        core->past.alive_wall_ms =
            max_ms(core->past.alive_wall_ms, event_log_at(log, log->count - 1)->wall_ms);
    else
        core->past.alive_wall_ms = now.wall_ms;
    wall_clock_start(core, core->past.alive_wall_ms);
    /* A run that ended in its grace did not reach every agent, so for those it does not count. */
    if (core->past.graced_epoch != core->epoch && core->past.away_wall_ms)
        core->past.alive_wall_ms = core->past.away_wall_ms;
    /* A crash may have lost events that a follower has seen. Their numbers are not used again. */
    if (core->past.stopped_epoch != core->epoch)
        log->next_seq += EVENTS_MAX;
    event_record_change(core, core->past.last_event, core->fleet.revision);

    core->epoch_write = (struct write){.plan = plan_epoch, .done = epoch_done};
    core->epoch_retry.fire = submit_epoch;
    submit_epoch(core, &core->epoch_retry);
    timers_set(&core->timers, &core->summary, now.mono_ms + SUMMARY_MS);
}

bool core_is_ready(const struct core *core)
{
    return core->phase == CORE_RUNNING;
}

static void assess_own_alarms(struct core *core)
{
    struct alarm_round round = {.core = core, .alarms = &core->own_alarms};
    alarms_want_for_controller(&round);
    rollouts_want_alarms(&round);
    if (alarms_settle(&round))
        backlog_add(&core->backlog, &core->unsaved);
}

/* Returns whether health, alarms and rollouts are all up to date. */
static bool assess_fleet(struct core *core)
{
    struct awake_clock *awake = &core->awake;
    int64_t awake_ms = core_awake_ms(core);
    if (awake->in_grace && awake_ms >= awake->grace_ends_ms) {
        awake->in_grace = false;
        backlog_add(&core->backlog, &core->unsaved);
        mark_all_health_dirty(core);
    }
    timers_fire(&core->awake_timers, awake_ms, SIZE_MAX, core);
    /* A sweep is short, and until it ends some verdicts are of the old desired state. */
    if (core->sweep.next_subcloud == 0 && core->sweep.next_target == 0 &&
        list_is_empty(&core->sweep.subclouds))
        health_run(core);
    if (!health_is_settled(core) || core->writer.state == WRITER_APPLYING)
        return false;
    rollouts_run(core);
    assess_own_alarms(core);
    return rollouts_are_settled(core);
}

/* How long the core may sleep. It is never longer than a heartbeat period: a stall is noticed by
 * waking late, and a long sleep would hide it. */
static int64_t awake_sleep_ms(const struct core *core)
{
    int64_t next_ms = timers_next_ms(&core->awake_timers);
    if (core->awake.in_grace)
        next_ms = min_ms(next_ms, core->awake.grace_ends_ms);
    /* A large fleet has a deadline in every millisecond, and to wake for each is costly. */
    int64_t period_ms = core->fleet.shortest_period_ms;
    int64_t least_ms = min_ms(period_ms / 100, DEADLINE_SLACK_MS_MAX);
    return min_ms(max_ms(next_ms - core_awake_ms(core), least_ms), period_ms);
}

/* Whether the change in hand is one of the core's own, which touch nothing but rollouts. */
static bool writes_only_rollouts(const struct core *core)
{
    const struct write *write = core->writer.current;
    return write == &core->rollouts.write || write == &core->enforcement.write ||
           write == &core->auto_fix.write;
}

/* An operator's change comes before audits: until it is applied their checks may be half changed,
 * and until the alarms have followed they would only slow its answer. No rollout holds them up. */
static bool timers_must_wait(const struct core *core)
{
    enum writer_state state = core->writer.state;
    return !writes_only_rollouts(core) &&
           (state == WRITER_APPLYING || (state == WRITER_SETTLING && !health_is_settled(core)));
}

static void apply_change(struct core *core)
{
    if (core->writer.state == WRITER_APPLYING && core->writer.current != &core->rollouts.write)
        core->rollouts.spec_version++;
    writer_apply(core);
}

int64_t core_run(struct core *core, struct instant now)
{
    core_advance(core, now);
    int64_t now_ms = core->now.mono_ms;
    bool running = core->phase == CORE_RUNNING, stopping = core->phase == CORE_STOPPING;

    tree_cache_trim(&core->trees);
    core->input_bytes_sent = 0;
    apply_change(core);
    bool settled = !running || assess_fleet(core);
    if (!stopping && !timers_must_wait(core))
        timers_fire(&core->timers, now_ms, TIMERS_PER_RUN, core);
    if (running)
        event_log_expire(core);
    else if (stopping && core->writer.state != WRITER_APPLYING)
        assess_own_alarms(core); /* For what the last commits have changed. */
    int64_t wake_ms = writer_run(core, settled);

    if (!stopping)
        wake_ms = min_ms(wake_ms, timers_next_ms(&core->timers));
    if (core->phase == CORE_RUNNING) {
        bool at_rest = health_is_settled(core) && rollouts_are_settled(core);
        wake_ms = min_ms(wake_ms, now_ms + (at_rest ? awake_sleep_ms(core) : 0));
        wake_ms = min_ms(wake_ms, writer_trust_returns_ms(core));
    }
    wake_ms = max_ms(min_ms(wake_ms, now_ms + HOUR_MS), now_ms);
    awake_sleep(&core->awake, now_ms, core->phase == CORE_RUNNING ? wake_ms : now_ms);
    return wake_ms;
}

bool core_next_action(struct core *core, struct action *action)
{
    return actions_pop(&core->actions, action);
}

bool core_clock_is_confirmed(const struct core *core)
{
    return core->wall_clock.confirmed;
}

void writer_committed(struct core *core, enum commit_outcome outcome, const struct error *err,
                      struct instant now)
{
    core_advance(core, now);
    writer_take_outcome(core, outcome, err, now.mono_ms);
}

void writer_revision_read(struct core *core, json_t *record, struct instant now)
{
    core_advance(core, now);
    writer_take_revision(core, record, now.mono_ms);
}

void core_save_behind(struct core *core, struct unsaved *unsaved)
{
    backlog_add(&core->backlog, unsaved);
}

void core_stop(struct core *core, struct instant now)
{
    core_advance(core, now);
    if (core->phase == CORE_RUNNING)
        backlog_add(&core->backlog, &core->unsaved);
    core->phase = CORE_STOPPING;
}

void core_lapse(struct core *core, const char *reason, struct instant now)
{
    bool same = reason ? text_equal(reason, core->lapse_reason) : !core->lapse_reason;
    if (core->lapsed && same)
        return;
    core_advance(core, now);
    core->lapsed = true;
    xstrset(&core->lapse_reason, reason);
    assess_own_alarms(core);
}

bool core_has_lapsed(const struct core *core)
{
    return core->lapsed;
}

bool core_is_stopped(const struct core *core)
{
    const struct writer *writer = &core->writer;
    if (writer->state == WRITER_IN_DOUBT)
        return writer->due_ms != NEVER; /* Between two readings; the next start will know. */
    return writer->state == WRITER_IDLE && !writer->queued &&
           (writer->failing || list_is_empty(&core->backlog.waiting));
}

void core_free(struct core *core)
{
    if (!core)
        return;
    core->phase = CORE_FREEING;
    core->delivers_alarms = false;
    writer_fini(core);
    alarms_drop(core, &core->own_alarms);
    rollouts_fini(core);
    apply_fini(core);
    event_log_fini(&core->events);
    log_folds_fini(core);
    backlog_fini(&core->backlog);
    actions_fini(&core->actions);
    timers_fini(&core->timers);
    timers_fini(&core->awake_timers);
    json_decref(core->past.last_event);
    free(core->health.last_followed);
    free(core->lapse_reason);
    free(core);
}
