#include "core/core.h"

#include <stdlib.h>

#include "core/record_check.h"
#include "core/restore.h"
#include "core/rollout_engine.h"

#define CONTROLLER_KEY "meta/controller"
#define TIMERS_PER_RUN 100 /* Most send a probe, and the API waits meanwhile. */
#define DEADLINE_SLACK_MS_MAX 10
#define CLOCK_STEP_MS (10 * SECOND_MS)
#define SUMMARY_MS HOUR_MS

static void notice_stall(struct core *core)
{
    int64_t stall_ms = attention_notice(&core->attention, core->now.mono_ms);
    if (stall_ms == 0)
        return;
    journal_log(core, true, "stalls",
                "the controller stood still for %s; that time counts against no host",
                duration_rough(stall_ms).text);
    if (stall_ms >= link_shortest_patience_ms(core))
        attention_begin_grace(&core->attention, core->now.mono_ms, stall_ms);
}

void core_advance(struct core *core, struct instant now)
{
    int64_t step_ms = (now.wall_ms - now.mono_ms) - (core->now.wall_ms - core->now.mono_ms);
    if (now.mono_ms < core->now.mono_ms)
        return; /* The caller read the clock before an earlier call did. */
    core->now = now;
    if (core->phase == CORE_RUNNING)
        notice_stall(core);
    if (llabs(step_ms) > CLOCK_STEP_MS &&
        (core->phase == CORE_RUNNING || core->phase == CORE_STARTING))
        wall_clock_stepped(core);
}

bool core_trusts_clock(struct core *core, struct instant now)
{
    core_advance(core, now);
    return wall_clock_is_trusted(core);
}

int64_t core_expiry_wall_ms(const struct core *core)
{
    const struct wall_clock *clock = &core->wall_clock;
    if (clock->confirmed)
        return core->now.wall_ms;
    return min_ms(core->now.wall_ms, core->now.mono_ms + clock->confirmed_offset_ms);
}

int64_t core_attentive_ms(const struct core *core)
{
    return attention_now_ms(&core->attention, core->now.mono_ms);
}

static void save(struct unsaved *unsaved, struct batch *batch)
{
    const struct core *core = CONTAINER_OF(unsaved, struct core, unsaved);
    json_t *record = json_pack("{so sI}", "alarms", alarms_save(&core->own_alarms), "wall_ms",
                               (json_int_t)core->now.wall_ms);
    if (core->phase == CORE_STOPPING && list_is_empty(&core->backlog.waiting))
        json_put_int(record, "stopped_epoch", (int64_t)core->epoch);
    if (!core->attention.in_grace)
        json_put_int(record, "graced_epoch", (int64_t)core->epoch);
    wall_clock_save(core, record);
    batch_put(batch, record, CONTROLLER_KEY);
}

bool core_knows_meta(const char *key)
{
    return text_find(
               (const char *const[]){REVISION_KEY, EPOCH_KEY, RESTORED_KEY, CONTROLLER_KEY, NULL},
               key) >= 0;
}

void core_apply_meta(struct core *core, const char *key, json_t *body)
{
    if (text_equal(key, REVISION_KEY)) {
        core->fleet.revision = (uint64_t)json_get_int(body, "revision", 0);
        if (core->phase == CORE_LOADING)
            json_hold(&core->past.last_event, json_object_get(body, "event"));
    } else if (text_equal(key, EPOCH_KEY)) {
        core->epoch = (uint64_t)json_get_int(body, "epoch", 0);
        core->past.away_wall_ms = json_get_int(body, "away_wall_ms", 0);
    } else if (text_equal(key, RESTORED_KEY)) {
        core->rollouts.least_id = (uint64_t)json_get_int(body, "least_rollout_id", 0);
    } else if (text_equal(key, CONTROLLER_KEY)) {
        alarms_load(core, &core->own_alarms, NULL, json_object_get(body, "alarms"));
        core->past.stopped_epoch = (uint64_t)json_get_int(body, "stopped_epoch", 0);
        core->past.graced_epoch = (uint64_t)json_get_int(body, "graced_epoch", 0);
        core->past.alive_wall_ms = json_get_int(body, "wall_ms", 0);
        wall_clock_load(core, body);
    }
}

static void summarise(void *context, struct timer *timer)
{
    struct core *core = context;
    const struct fleet *fleet = &core->fleet;
    journal_log(core, false, NULL, "%s: %s online, %s in sync, %s out of sync, %s unknown; %s",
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
    core->attention = (struct attention){
        .clock_ms = 1, .ran_ms = now.mono_ms, .wake_ms = now.mono_ms, .grace_number = 1};
    core->unsaved.save = save;
    core->summary.fire = summarise;
    writer_init(&core->writer);
    backlog_init(&core->backlog);
    journal_init(&core->journal);
    list_init(&core->health.unchecked);
    list_init(&core->health.unalarmed);
    list_init(&core->isolation.recent);
    rollouts_init(&core->rollouts);
    apply_init(core);
    return core;
}

int core_load(struct core *core, const char *key, json_t *body, struct error *err)
{
    if (record_check(core, key, body, err) < 0)
        return -1;
    apply_record(core, key, body);
    return 0;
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
        journal_log(core, true, "cannot start", "cannot start yet: %s", err->text);
        timers_set(&core->timers, &core->epoch_retry, core->now.mono_ms + SECOND_MS);
        return;
    }
    core->phase = CORE_RUNNING;
    /* No heartbeat is stored, so this is the longest that we can have been away. */
    int64_t away_ms = llabs(core->now.wall_ms - core->past.alive_wall_ms);
    attention_begin_grace(&core->attention, core->now.mono_ms, away_ms);
    /* A leader that froze or lost power closed no link. Its agents must first time out. */
    if (core->past.took_over)
        attention_add_patience(&core->attention, core->now.mono_ms, link_longest_timeout_ms(core));
    backlog_add(&core->backlog, &core->unsaved);
}

void core_start(struct core *core, struct instant now)
{
    core_advance(core, now);
    apply_end_sweep(core); /* Checks and groups were loaded before any subcloud. */
    rollouts_update_states(core);
    core->phase = CORE_STARTING;

    struct journal *journal = &core->journal;
    if (journal->count > 0)
        core->past.alive_wall_ms =
            max_ms(core->past.alive_wall_ms, journal_at(journal, journal->count - 1)->wall_ms);
    else
        core->past.alive_wall_ms = now.wall_ms;
    wall_clock_start(core, core->past.alive_wall_ms);
    /* A run that ended in its grace did not reach every agent, so for those it does not count. */
    if (core->past.graced_epoch != core->epoch && core->past.away_wall_ms)
        core->past.alive_wall_ms = core->past.away_wall_ms;
    /* A crash may have lost events that a follower has seen. Their numbers are not used again. */
    if (core->past.stopped_epoch != core->epoch)
        journal->next_seq += EVENTS_MAX;
    journal_add_change(core, core->past.last_event, core->fleet.revision);

    core->epoch_write = (struct write){.plan = plan_epoch, .done = epoch_done};
    core->epoch_retry.fire = submit_epoch;
    submit_epoch(core, &core->epoch_retry);
    timers_set(&core->timers, &core->summary, now.mono_ms + SUMMARY_MS);
}

bool core_is_ready(const struct core *core)
{
    return core->phase == CORE_RUNNING;
}

/* Returns whether health, alarms and rollouts are all up to date. */
static bool assess(struct core *core)
{
    struct attention *attention = &core->attention;
    int64_t attentive_ms = core_attentive_ms(core);
    if (attention->in_grace && attentive_ms >= attention->grace_ends_ms) {
        attention->in_grace = false;
        backlog_add(&core->backlog, &core->unsaved);
        health_touch_all(core);
    }
    timers_fire(&core->attentive_timers, attentive_ms, SIZE_MAX, core);
    /* A sweep is short, and until it ends some verdicts are of the old desired state. */
    if (core->sweep.next_subcloud == 0)
        health_run(core);
    if (!health_is_settled(core) || core->writer.state == WRITER_APPLYING)
        return false;
    rollouts_run(core);
    alarms_assess_controller(core);
    return rollouts_are_settled(core);
}

/* Never longer than a period: a stall is noticed by waking late, and a long sleep would hide it. */
static int64_t attentive_sleep_ms(const struct core *core)
{
    int64_t next_ms = timers_next_ms(&core->attentive_timers);
    if (core->attention.in_grace)
        next_ms = min_ms(next_ms, core->attention.grace_ends_ms);
    /* A large fleet has a deadline in every millisecond, and to wake for each is dear. */
    int64_t period_ms = core->fleet.shortest_period_ms;
    int64_t least_ms = min_ms(period_ms / 100, DEADLINE_SLACK_MS_MAX);
    return min_ms(max_ms(next_ms - core_attentive_ms(core), least_ms), period_ms);
}

int64_t core_run(struct core *core, struct instant now)
{
    core_advance(core, now);
    int64_t now_ms = core->now.mono_ms;
    bool running = core->phase == CORE_RUNNING, stopping = core->phase == CORE_STOPPING;

    writer_apply(core);
    bool settled = !running || assess(core);
    /* A committed change comes first: somebody is waiting for its answer, and the audits that it
     * asks for would only slow it. */
    if (!stopping && core->writer.state != WRITER_APPLYING && core->writer.state != WRITER_SETTLING)
        timers_fire(&core->timers, now_ms, TIMERS_PER_RUN, core);
    if (running)
        journal_expire(core);
    else if (stopping && core->writer.state != WRITER_APPLYING)
        alarms_assess_controller(core); /* For what the last commits have changed. */
    int64_t wake_ms = writer_run(core, settled);

    if (!stopping)
        wake_ms = min_ms(wake_ms, timers_next_ms(&core->timers));
    if (core->phase == CORE_RUNNING) {
        bool at_rest = health_is_settled(core) && rollouts_are_settled(core);
        wake_ms = min_ms(wake_ms, now_ms + (at_rest ? attentive_sleep_ms(core) : 0));
        wake_ms = min_ms(wake_ms, writer_trust_returns_ms(core));
    }
    wake_ms = max_ms(min_ms(wake_ms, now_ms + HOUR_MS), now_ms);
    attention_sleep(&core->attention, now_ms, core->phase == CORE_RUNNING ? wake_ms : now_ms);
    return wake_ms;
}

bool core_next_action(struct core *core, struct action *action)
{
    return actions_pop(&core->actions, action);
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
    alarms_assess_controller(core);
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
    writer_fini(&core->writer);
    alarms_drop(core, &core->own_alarms);
    rollouts_fini(core);
    apply_fini(core);
    journal_fini(core);
    backlog_fini(&core->backlog);
    actions_fini(&core->actions);
    timers_fini(&core->timers);
    timers_fini(&core->attentive_timers);
    json_decref(core->past.last_event);
    free(core->lapse_reason);
    free(core);
}
