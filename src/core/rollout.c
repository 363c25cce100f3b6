/* The state of each rollout, and the one write that commits whatever its steps propose. */
#include <stdlib.h>
#include <string.h>

#include "core/rollout_engine.h"

#define STEPS_PER_RUN 2000
#define PROPOSALS_PER_COMMIT 2000
#define WRITE_RETRY_MS SECOND_MS

/* The first steps wait for the opening audits, so that the order is the planned one; but a few
 * slow audits must not hold up the rest for longer than this. */
#define OPENING_MAX_MS (5 * SECOND_MS)

const char *rollout_id(const struct rollout *rollout)
{
    return rollout->name + strspn(rollout->name, "0");
}

uint64_t rollouts_next_id(const struct rollouts *rollouts)
{
    const struct rollout *last = index_last(&rollouts->all);
    uint64_t id = last ? strtoull(last->name, NULL, 10) + 1 : 1;
    return id > rollouts->least_id ? id : rollouts->least_id;
}

bool rollout_is_automatic(const struct rollout *rollout)
{
    return text_equal(json_get_text(rollout->stored.json, "user"), RENEWAL_USER);
}

bool rollout_has_open_failures(const struct rollout *rollout)
{
    return rollout->counts[STEP_FAILED] > 0 && !rollout->stored.aborted && !rollout->stored.retried;
}

bool rollout_is_routine(const struct rollout *rollout)
{
    return rollout->stored.ended && rollout_is_automatic(rollout) &&
           !rollout_has_open_failures(rollout);
}

void rollouts_count(const struct rollouts *rollouts, size_t by_state[ROLLOUT_STATE_COUNT])
{
    memset(by_state, 0, ROLLOUT_STATE_COUNT * sizeof(*by_state));
    INDEX_FOREACH(const struct rollout, rollout, &rollouts->all)
        by_state[rollout->state] += rollout->state != ROLLOUT_FAILED || !rollout->stored.retried;
}

struct rollout *rollout_find(const struct core *core, const char *id, struct error *err)
{
    INDEX_FOREACH(struct rollout, rollout, &core->rollouts.all) {
        if (strcmp(rollout_id(rollout), id) == 0)
            return rollout;
    }
    error_as(err, ERROR_NOT_FOUND, "there is no rollout \"%.40s\"; see `muster rollout list`", id);
    return NULL;
}

struct step *rollout_step(const struct rollout *rollout, const char *subcloud, const char *host)
{
    const struct lane *lane = index_find(&rollout->lanes, subcloud);
    return lane ? index_find(&lane->steps, host) : NULL;
}

struct step *rollouts_holder(const struct core *core, const char *subcloud, const char *host)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        struct step *step = rollout_step(rollout, subcloud, host);
        if (step && step->activity != ACTIVITY_IDLE)
            return step;
    }
    return NULL;
}

const struct audit *rollouts_fix_subject(const struct core *core, const struct host *host,
                                         const char *fix_id)
{
    const struct step *step = rollouts_holder(core, host->subcloud->name, host->name);
    if (!step || step->activity != ACTIVITY_FIXING || !text_equal(step->stored.fix_id, fix_id))
        return NULL;
    return step_audit(host, &step->lane->rollout->tasks[step->position]);
}

void rollouts_site_result(struct core *core, const char *subcloud, const struct fix_result *result,
                          struct instant now)
{
    core_advance(core, now);
    struct step *step = rollouts_holder(core, subcloud, WHOLE_NAME);
    if (step && step_host(core, step))
        step_take_result(core, step, result);
}

void rollouts_site_news(struct core *core, const char *subcloud, const char *fix_id,
                        const char *news)
{
    struct step *step = rollouts_holder(core, subcloud, WHOLE_NAME);
    if (!step || step->activity != ACTIVITY_FIXING || !text_equal(step->stored.fix_id, fix_id))
        return;
    char clean[FIX_NEWS_BYTES_MAX + 1];
    text_clean(clean, sizeof(clean), news, strlen(news));
    xstrset(&step->news, *clean ? clean : NULL);
}

void rollouts_notice(struct core *core, const char *subcloud)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        struct lane *lane = index_find(&rollout->lanes, subcloud);
        if (lane)
            lane_stir(core, lane);
    }
}

void rollouts_stir(struct core *core, struct rollout *rollout)
{
    rollout->opening_ends_ms = core->now.mono_ms + OPENING_MAX_MS;
    core->rollouts.review_due = core->rollouts.admission_due = true;
    INDEX_FOREACH(struct lane, lane, &rollout->lanes)
        lane_stir(core, lane);
}

const char *rollout_changed_check(const struct core *core, const struct rollout *rollout)
{
    const char *name;
    json_t *pin;
    json_object_foreach(json_object_get(rollout->stored.json, "pins"), name, pin) {
        const struct check *check = index_find(&core->fleet.checks, name);
        if (!check || check->spec.pin != strtoull(json_get_text_or(pin, "hash", ""), NULL, 16))
            return name;
    }
    return NULL;
}

bool rollout_fixes(const struct rollout *rollout, const char *check)
{
    for (size_t i = 0; i < rollout->task_count; i++) {
        if (text_equal(rollout->tasks[i].check, check))
            return true;
    }
    return false;
}

bool rollout_may_fix(const struct rollout *rollout)
{
    return !rollout->stored.aborted && !rollout->stored.paused && !rollout->pause_proposed;
}

void rollout_propose_pause(struct core *core, struct rollout *rollout, const char *format, ...)
{
    /* Also for one that is paused: a resume that is already queued knows nothing of this cause. */
    rollout->pause_in_flight = false;
    if (rollout->stored.aborted || rollout->pause_proposed)
        return;
    va_list args;
    va_start(args, format);
    rollout->pause_proposed = xvasprintf(format, args);
    va_end(args);
    core->rollouts.review_due = true;
}

void step_pause_for_change(struct core *core, const struct step *step)
{
    struct rollout *rollout = step->lane->rollout;
    /* For a check that has itself changed the review pauses, and names it. */
    if (rollout_may_fix(rollout) && !rollout_changed_check(core, rollout))
        rollout_propose_pause(core, rollout, "what its checks mean on %s changed after it started",
                              step->target);
}

void step_propose(struct core *core, struct step *step, json_t *record)
{
    step->proposed = record;
    list_append(&core->rollouts.proposals, &step->proposal_link);
}

static bool has_work_left(const struct rollout *rollout)
{
    const size_t *counts = rollout->counts;
    return counts[STEP_PENDING] + counts[STEP_DEFERRED] + counts[STEP_RUNNING] > 0;
}

static enum rollout_state state_of(const struct core *core, const struct rollout *rollout)
{
    const struct rollout_record *stored = &rollout->stored;
    size_t failed = rollout->counts[STEP_FAILED];
    if (stored->aborted)
        return ROLLOUT_ABORTED;
    if (has_work_left(rollout))
        return stored->paused || rollout_changed_check(core, rollout) ? ROLLOUT_PAUSED
                                                                      : ROLLOUT_RUNNING;
    if (stored->paused && failed > stored->forgiven)
        return ROLLOUT_PAUSED;
    return failed > 0 ? ROLLOUT_FAILED : ROLLOUT_COMPLETE;
}

static bool is_ending(const struct rollout *rollout)
{
    return !rollout->stored.ended && rollout->state >= ROLLOUT_COMPLETE && !has_work_left(rollout);
}

static void plan_rollout(struct rollout *rollout, struct change *change)
{
    bool pauses = rollout->pause_proposed && !rollout->stored.aborted && !rollout->stored.paused;
    rollout->pause_in_flight = rollout->pause_proposed != NULL;
    if (!pauses && !is_ending(rollout))
        return;
    json_t *record = json_copy(rollout->stored.json);
    /* Nobody watches an automatic one, to resume it. Another takes over with the new spec. */
    if (pauses && rollout_is_automatic(rollout))
        json_put_flag(record, "aborted", true);
    else if (pauses)
        json_put_text(record, "paused", rollout->pause_proposed);
    else
        json_put(record, "ended_at", json_time(change->now.wall_ms));
    batch_put(&change->batch, record, ROLLOUT_KEY, rollout->name);
}

static int plan_proposals(struct write *write, const struct core *core, struct change *change,
                          struct error *err)
{
    (void)core, (void)err;
    struct rollouts *rollouts = CONTAINER_OF(write, struct rollouts, write);
    INDEX_FOREACH(struct rollout, rollout, &rollouts->live)
        plan_rollout(rollout, change);
    struct list *link;
    for (size_t i = 0; i < PROPOSALS_PER_COMMIT && (link = list_pop(&rollouts->proposals)); i++) {
        const struct step *step = CONTAINER_OF(link, struct step, proposal_link);
        list_append(&rollouts->proposals_in_flight, link);
        json_t *record = json_copy(step->proposed);
        json_put_text(record, "pin", step->stored.pin); /* A resume may have changed it since. */
        batch_put(&change->batch, record, STEP_KEY, step->lane->rollout->name, step->lane->name,
                  step->name);
    }
    return 0;
}

static void on_timer(void *context, struct timer *timer)
{
    (void)timer;
    struct core *core = context;
    core->rollouts.review_due = core->rollouts.admission_due = true;
}

static void proposals_done(struct write *write, const struct error *err)
{
    struct core *core = CONTAINER_OF(write, struct core, rollouts.write);
    struct rollouts *rollouts = &core->rollouts;
    for (struct list *link; (link = list_pop(&rollouts->proposals_in_flight));) {
        struct step *step = CONTAINER_OF(link, struct step, proposal_link);
        if (err) {
            list_append(&rollouts->proposals, link);
            continue;
        }
        step->lane->rollout->failures_proposed -= step->stored.state == STEP_FAILED;
        json_hold(&step->proposed, NULL);
        lane_stir(core, step->lane);
    }
    INDEX_FOREACH(struct rollout, rollout, &rollouts->live) {
        if (rollout->pause_in_flight && !err)
            xstrset(&rollout->pause_proposed, NULL);
        rollout->pause_in_flight = false;
    }
    rollouts->writing = false;
    rollouts->review_due = true;
    if (err)
        timers_set(&core->timers, &rollouts->retry, core->now.mono_ms + WRITE_RETRY_MS);
}

static void write_soon(struct core *core)
{
    struct error ignored;
    struct rollouts *rollouts = &core->rollouts;
    if (rollouts->writing || rollouts->retry.slot)
        return;
    rollouts->writing = writer_submit(core, &rollouts->write, &ignored) == 0;
    if (!rollouts->writing)
        timers_set(&core->timers, &rollouts->retry, core->now.mono_ms + WRITE_RETRY_MS);
}

void rollouts_init(struct rollouts *rollouts)
{
    list_init(&rollouts->stirred);
    list_init(&rollouts->active);
    list_init(&rollouts->proposals);
    list_init(&rollouts->proposals_in_flight);
    rollouts->write = (struct write){.plan = plan_proposals, .done = proposals_done};
    rollouts->retry.fire = on_timer;
}

static void report_state(struct core *core, const struct rollout *rollout)
{
    const char *state = rollout_state_names[rollout->state];
    char *type = xasprintf("rollout-%s", state);
    char *entity = xasprintf("rollout=%s", rollout_id(rollout));
    char *text = xasprintf("rollout %s is %s, with %zu complete, %zu failed and %zu skipped",
                           rollout_id(rollout), state, rollout->counts[STEP_COMPLETE],
                           rollout->counts[STEP_FAILED], rollout->counts[STEP_SKIPPED]);
    journal_add(core, type, entity, "%s", text);
    bool failed = rollout->counts[STEP_FAILED] > 0;
    const char *topic = failed && rollout->stored.retried ? "automatic fixes fail" : NULL;
    journal_log(core, failed, topic, "%s", text);
    free(text);
    free(entity);
    free(type);
}

void rollouts_update_states(struct core *core)
{
    INDEX_FOREACH(struct rollout, rollout, &core->rollouts.live) {
        enum rollout_state before = rollout->state;
        rollout->state = state_of(core, rollout);
        /* Those that a user causes have that user's event. */
        if (core->phase == CORE_RUNNING && rollout->state != before &&
            rollout->state != ROLLOUT_RUNNING && rollout->state != ROLLOUT_ABORTED)
            report_state(core, rollout);
    }
}

static bool has_opened(struct core *core, struct rollout *rollout)
{
    if (rollout->opening_ends_ms &&
        (rollout->auditing == 0 || core->now.mono_ms >= rollout->opening_ends_ms)) {
        rollout->opening_ends_ms = 0;
        core->rollouts.admission_due = true;
    }
    rollout->timer.fire = on_timer;
    timers_set(&core->timers, &rollout->timer,
               rollout->opening_ends_ms ? rollout->opening_ends_ms : NEVER);
    return !rollout->opening_ends_ms;
}

/* Runs only when no lane is waiting to advance, so that every slot in use is counted. */
static void review(struct core *core)
{
    struct rollouts *rollouts = &core->rollouts;
    rollouts->review_due = false;
    rollouts_update_states(core);
    for (size_t i = rollouts->live.count; i-- > 0;) {
        struct rollout *rollout = index_at(&rollouts->live, i);
        const char *changed = rollout_changed_check(core, rollout);
        if (changed && has_work_left(rollout) && rollout_may_fix(rollout))
            rollout_propose_pause(core, rollout, "the check %s changed after it started", changed);
        if (rollout->pause_proposed || is_ending(rollout))
            write_soon(core);
        else if (rollout->stored.ended && rollout->active_lanes == 0)
            index_remove(&rollouts->live, rollout);
    }
    INDEX_FOREACH(struct rollout, rollout, &rollouts->live) {
        if (has_opened(core, rollout) && rollouts->admission_due && rollout_may_fix(rollout))
            lanes_admit(core, rollout);
    }
    rollouts->admission_due = false;
}

void rollouts_run(struct core *core)
{
    struct rollouts *rollouts = &core->rollouts;
    struct list *link;
    for (size_t steps = 0; steps < STEPS_PER_RUN && (link = list_pop(&rollouts->stirred));) {
        struct lane *lane = CONTAINER_OF(link, struct lane, stirred_link);
        lane_advance(core, lane);
        steps += lane->steps.count;
        rollouts->review_due = true;
    }
    if (!list_is_empty(&rollouts->proposals))
        write_soon(core);
    if (rollouts->review_due && list_is_empty(&rollouts->stirred))
        review(core);
}

bool rollouts_are_settled(const struct core *core)
{
    return list_is_empty(&core->rollouts.stirred) && !core->rollouts.review_due;
}

void rollouts_want_alarms(struct alarm_round *round)
{
    INDEX_FOREACH(const struct rollout, rollout, &round->core->rollouts.all) {
        size_t failed = rollout->counts[STEP_FAILED];
        if (!rollout_has_open_failures(rollout))
            continue;
        char *entity = xasprintf("rollout=%s", rollout_id(rollout));
        alarm_want(round, ALARM_ROLLOUT_FAILED, SEVERITY_MAJOR, entity, "%s of rollout %s failed",
                   count_of(failed, "step").text, rollout_id(rollout));
        free(entity);
    }
}
