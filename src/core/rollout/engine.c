#include "core/rollout/engine.h"

#include <stdlib.h>

#include "core/model/dirty.h"
#include "core/model/event_recorder.h"
#include "core/model/folded_log.h"
#include "core/model/state.h"
#include "core/model/watch.h"
#include "core/model/write_queue.h"
#include "core/rollout/lane.h"
#include "core/rollout/pin.h"
#include "core/rollout/proposal.h"
#include "core/rollout/rival.h"
#include "core/rollout/slots.h"
#include "core/rollout/target.h"
#include "core/rollout/wave.h"

#define WORK_PER_RUN 500 /* In looks at a step. The other steps stay dirty for the next run. */
#define CLOCK_JUMP_MS SECOND_MS   /* After such a step, windows are looked at again. */
#define PROPOSALS_PER_COMMIT 2000 /* Keeps one commit short. The rest go in the next. */
#define WRITE_RETRY_MS SECOND_MS  /* After the proposals could not be queued or stored. */

/* The first steps wait for the opening audits, so that the order is the planned one; but a few
 * slow audits must not hold up the rest for longer than this. */
#define OPENING_MAX_MS (5 * SECOND_MS)

void rollout_mark_dirty(struct core *core, struct rollout *rollout)
{
    rollout->opening_ends_ms = core->now.mono_ms + OPENING_MAX_MS;
    rollout->untried_is_known = false;
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(struct step, step, &lane->steps)
            mark_step_dirty(core, step);
    }
}

/* A standing rollout whose check has changed is about to be replaced, and needs no operator. */
static const char *change_to_accept(const struct core *core, const struct rollout *rollout)
{
    return rollout->stored.enforces ? NULL : rollout_changed_check(core, rollout);
}

static enum rollout_state state_of(const struct core *core, const struct rollout *rollout)
{
    const struct rollout_record *stored = &rollout->stored;
    if (stored->aborted)
        return ROLLOUT_ABORTED;
    if (rollout_has_work_left(rollout))
        return stored->paused || change_to_accept(core, rollout) ? ROLLOUT_PAUSED : ROLLOUT_RUNNING;
    if (stored->paused &&
        (rollout->failures > stored->forgiven || rollout->lapses > 0 || stored->enforces))
        return ROLLOUT_PAUSED;
    return rollout->failures + rollout->lapses > 0 ? ROLLOUT_FAILED : ROLLOUT_COMPLETE;
}

static bool is_newly_proven(const struct rollout *rollout)
{
    return rollout->stored.enforces && !rollout->stored.proven && waves_prove_spec(rollout);
}

static bool is_ending(const struct rollout *rollout)
{
    return !rollout->stored.ended && rollout_has_ended(rollout);
}

static bool has_news_to_store(const struct rollout *rollout)
{
    return rollout->pause_proposed || is_ending(rollout) || is_newly_proven(rollout);
}

static void put_pause(json_t *record, const struct rollout *rollout)
{
    /* Nobody would resume an automatic fix, so it ends. Another takes over with the new spec. */
    if (rollout_is_automatic(rollout) && !rollout->stored.enforces) {
        json_put_flag(record, "aborted", true);
        return;
    }
    json_put_text(record, "paused", rollout->pause_proposed);
    if (!rollout->stored.enforces)
        return;
    json_put_flag(record, "still_heals", true);
    json_put_int(record, "paused_in", (int64_t)rollout->stored.generation);
}

static void plan_rollout(struct rollout *rollout, struct change *change)
{
    bool pauses = rollout->pause_proposed && !rollout->stored.aborted && !rollout->stored.paused;
    bool proves = is_newly_proven(rollout);
    rollout->pause_in_flight = rollout->pause_proposed != NULL;
    if (!pauses && !proves && !rollout->mended && !is_ending(rollout))
        return;
    json_t *record = json_copy(rollout->stored.json);
    if (rollout->mended)
        json_put_int(record, "dismissed", (int64_t)(rollout->stored.dismissed - rollout->mended));
    rollout->mended = 0;
    if (proves)
        json_put_flag(record, "proven", true);
    if (pauses)
        put_pause(record, rollout);
    else if (is_ending(rollout))
        json_put(record, "ended_at", json_time(change->now.wall_ms));
    batch_put(&change->batch, record, ROLLOUT_KEY, rollout->name);
}

/* A failure that an abort dismissed may yet be undone, and must not leave room for another. */
static void count_mended(const struct rollouts *rollouts)
{
    size_t seen = 0;
    LIST_EACH(link, &rollouts->proposals) {
        const struct step *step = CONTAINER_OF(link, struct step, proposal_link);
        struct rollout *rollout = step->lane->rollout;
        if (seen++ == PROPOSALS_PER_COMMIT)
            return;
        rollout->mended +=
            rollout->stored.aborted && rollout->mended < rollout->stored.dismissed &&
            step->stored.state == STEP_FAILED &&
            !text_equal(json_get_text(step->proposed, "state"), step_state_names[STEP_FAILED]);
    }
}

static int plan_proposals(struct write *write, const struct core *core, struct change *change,
                          struct error *err)
{
    (void)core, (void)err;
    struct rollouts *rollouts = CONTAINER_OF(write, struct rollouts, write);
    count_mended(rollouts);
    INDEX_FOREACH(struct rollout, rollout, &rollouts->all) {
        if (rollout->mended || rollout->is_live)
            plan_rollout(rollout, change);
    }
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
    core->rollouts.review_due = core->rollouts.slots_due = true;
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
        json_set_ref(&step->proposed, NULL);
        mark_step_dirty(core, step);
    }
    INDEX_FOREACH(struct rollout, rollout, &rollouts->live) {
        if (has_news_to_store(rollout))
            mark_review_due(core, rollout);
        if (rollout->pause_in_flight && !err) {
            xstrset(&rollout->pause_proposed, NULL);
            if (!rollout->stored.paused) /* A resume has overtaken it. */
                mark_rollout_steps_dirty(core, rollout);
        }
        rollout->pause_in_flight = false;
    }
    rollouts->writing = false;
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

void rollouts_init(struct core *core)
{
    struct rollouts *rollouts = &core->rollouts;
    rollouts->spec_version = 1;
    rollouts->freed_targets = json_object();
    list_init(&rollouts->dirty_lanes);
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
                           rollout->failures, rollout->counts[STEP_SKIPPED]);
    event_record(core, type, entity, "%s", text);
    bool failed = rollout->failures > 0;
    const char *topic = failed && rollout->stored.retried ? "automatic fixes fail" : NULL;
    log_folded(core, failed, topic, "%s", text);
    free(text);
    free(entity);
    free(type);
}

static void update_state(struct core *core, struct rollout *rollout)
{
    enum rollout_state before = rollout->state;
    rollout->state = state_of(core, rollout);
    /* A change of state that a user causes already has that user's event. A standing rollout is
     * complete after each fix, which has its own event too. */
    bool is_routine = rollout->stored.enforces && rollout->state == ROLLOUT_COMPLETE;
    if (core->phase == CORE_RUNNING && rollout->state != before && !is_routine &&
        rollout->state != ROLLOUT_RUNNING && rollout->state != ROLLOUT_ABORTED)
        report_state(core, rollout);
}

void rollouts_update_states(struct core *core)
{
    INDEX_FOREACH(struct rollout, rollout, &core->rollouts.live)
        update_state(core, rollout);
}

/* Any check may have changed, and with it what the rollout's checks need. */
static void follow_specs(struct core *core, struct rollout *rollout)
{
    if (rollout->pins_seen_in == core->rollouts.spec_version)
        return;
    bool changed = rollout_changed_check(core, rollout) != NULL;
    if (changed != rollout->pins_changed)
        mark_rollout_steps_dirty(core, rollout);
    rollout->pins_changed = changed;
    rollout->pins_seen_in = core->rollouts.spec_version;
    if (rollout->stored.enforces)
        rollout_update_watches(core, rollout);
}

static bool has_opened(struct core *core, struct rollout *rollout)
{
    if (rollout->opening_ends_ms &&
        (rollout->auditing == 0 || core->now.mono_ms >= rollout->opening_ends_ms))
        rollout->opening_ends_ms = 0;
    rollout->timer.fire = on_timer;
    timers_set(&core->timers, &rollout->timer,
               rollout->opening_ends_ms ? rollout->opening_ends_ms : NEVER);
    return !rollout->opening_ends_ms;
}

static void review_hold(struct core *core, struct rollout *rollout)
{
    bool held = rollout_rival(core, rollout) != NULL;
    if (held == rollout->held)
        return;
    rollout->held = held;
    mark_rollout_steps_dirty(core, rollout);
    if (!held && !rollout->stored.proven)
        hasten_enforcement(core); /* The hosts may match its spec by now. */
}

/* Returns how much work it was. */
static size_t review_rollout(struct core *core, struct rollout *rollout, struct group_loads *loads)
{
    rollout->review_due = false;
    const char *changed = change_to_accept(core, rollout);
    if (changed && rollout_has_work_left(rollout) && rollout_may_fix(rollout))
        rollout_propose_pause(core, rollout, "the check %s changed after it started", changed);
    bool opened = has_opened(core, rollout);
    if (rollout->stored.enforces)
        review_hold(core, rollout);
    size_t considered = lanes_grant_slots(core, rollout, opened, loads);
    core->rollouts.looks += considered;
    if (has_news_to_store(rollout))
        write_soon(core);
    return 1 + considered;
}

/* A step that was shown as failed for want of word may be pending again after the end. */
static bool has_finished(const struct rollout *rollout)
{
    return rollout->stored.ended && !rollout->pause_proposed && rollout->active_lanes == 0 &&
           rollout->under_way == 0 && !rollout_has_work_left(rollout) && !is_newly_proven(rollout);
}

/* How far an operator's rollout has come decides whether it holds a standing one back. */
static void tell_standing(struct core *core, const struct rollout *rival)
{
    INDEX_FOREACH(struct rollout, standing, &core->rollouts.standing) {
        if (!rollout_heeds(standing, rival))
            continue;
        standing->review_due = true;
        if (!standing->stored.proven && rival->state != ROLLOUT_RUNNING)
            hasten_enforcement(core); /* The hosts may match its spec by now. */
    }
}

static void update_due_states(struct core *core)
{
    struct rollouts *rollouts = &core->rollouts;
    INDEX_FOREACH(struct rollout, rollout, &rollouts->live) {
        rollout->review_due |=
            rollouts->slots_due || (rollouts->group_slot_freed && rollout->awaits_group);
        if (!rollout->review_due)
            continue;
        follow_specs(core, rollout);
        update_state(core, rollout);
        if (!rollout_is_automatic(rollout))
            tell_standing(core, rollout);
    }
    rollouts->review_due = rollouts->slots_due = rollouts->group_slot_freed = false;
}

void rollouts_set_live(struct core *core, struct rollout *rollout, bool live)
{
    struct rollouts *rollouts = &core->rollouts;
    if (live && !rollout->is_live)
        index_add(&rollouts->live, rollout);
    else if (!live && rollout->is_live)
        index_remove(&rollouts->live, rollout);
    rollout->is_live = live;
    for (size_t i = 0; !live && i < rollout->lanes.count; i++)
        listing_clear(&((struct lane *)index_at(&rollout->lanes, i))->watch);
    rollout_update_watches(core, rollout);
    rollouts->minimum_max = 0;
    INDEX_FOREACH(const struct rollout, each, &rollouts->live) {
        if (each->stored.policy.min_available > rollouts->minimum_max)
            rollouts->minimum_max = each->stored.policy.min_available;
    }
}

/* Runs only when no lane is waiting to advance, so that every slot in use is counted. Returns how
 * much work it was. */
static size_t review_rollouts(struct core *core)
{
    struct index *live = &core->rollouts.live;
    struct group_loads loads = {0};
    size_t work = 1;
    update_due_states(core);
    for (size_t i = 0; i < live->count;) {
        struct rollout *rollout = index_at(live, i);
        bool is_due = rollout->review_due;
        if (is_due)
            work += review_rollout(core, rollout, &loads);
        if (is_due && has_finished(rollout))
            rollouts_set_live(core, rollout, false);
        else
            i++;
    }
    work += loads.lanes_seen;
    group_loads_fini(&loads);
    targets_offer_freed(core);
    return work;
}

/* Every step goes by these, and they seldom change. */
static void follow_controller(struct core *core)
{
    struct rollouts *rollouts = &core->rollouts;
    int64_t wall_offset_ms = core->now.wall_ms - core->now.mono_ms;
    if (rollouts->seen.isolated == core->isolation.active &&
        rollouts->seen.in_grace == core->awake.in_grace &&
        rollouts->seen.trust == core->wall_clock.trust &&
        llabs(rollouts->seen.wall_offset_ms - wall_offset_ms) < CLOCK_JUMP_MS)
        return;
    rollouts->seen.isolated = core->isolation.active;
    rollouts->seen.in_grace = core->awake.in_grace;
    rollouts->seen.trust = core->wall_clock.trust;
    rollouts->seen.wall_offset_ms = wall_offset_ms;
    INDEX_FOREACH(const struct rollout, rollout, &rollouts->live)
        mark_rollout_steps_dirty(core, rollout);
}

void rollouts_run(struct core *core)
{
    struct rollouts *rollouts = &core->rollouts;
    follow_controller(core);
    for (size_t work = 0; work < WORK_PER_RUN && !rollouts_are_settled(core);) {
        struct list *link = list_pop(&rollouts->dirty_lanes);
        work += link ? lane_advance(core, CONTAINER_OF(link, struct lane, dirty_link),
                                    WORK_PER_RUN - work)
                     : review_rollouts(core);
    }
    if (!list_is_empty(&rollouts->proposals))
        write_soon(core);
}

bool rollouts_are_settled(const struct core *core)
{
    return list_is_empty(&core->rollouts.dirty_lanes) && !core->rollouts.review_due;
}

void rollouts_want_alarms(struct alarm_round *round)
{
    INDEX_FOREACH(const struct rollout, rollout, &round->core->rollouts.all) {
        if (!rollout_has_open_failures(rollout))
            continue;
        char *entity = xasprintf("rollout=%s", rollout_id(rollout));
        if (rollout->failures > 0)
            alarm_want(round, ALARM_ROLLOUT_FAILED, SEVERITY_MAJOR, entity,
                       "%s of rollout %s failed", count_of(rollout->failures, "step").text,
                       rollout_id(rollout));
        else
            alarm_want(round, ALARM_ROLLOUT_FAILED, SEVERITY_MAJOR, entity,
                       "the controller was away, and could not confirm %s of rollout %s; resume it",
                       count_of(rollout->lapses, "step").text, rollout_id(rollout));
        free(entity);
    }
}
