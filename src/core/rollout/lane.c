#include "core/rollout/lane.h"

#include <stdio.h>
#include <string.h>

#include "core/audit/schedule.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/gate.h"
#include "core/rollout/lane_rules.h"
#include "core/rollout/min_available.h"
#include "core/rollout/pin.h"
#include "core/rollout/proposal.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/slots.h"
#include "core/rollout/step.h"
#include "core/rollout/step_slot.h"
#include "core/rollout/target.h"
#include "core/rollout/undo.h"
#include "core/rollout/untried.h"
#include "core/rollout/wave.h"

/* The headings of lane.queue. A pause may hold back the steps that are ready and not those that
 * heal, so they are kept apart. */
#define READY "ready"
#define HEALS "heals"
#define RESERVES "reserves"
#define UNDOES "undoes"

#define HOSTS_PER_LOOK 4 /* Counting this many for min_available costs as much as a look. */

static void set_blocker(struct step *step, enum blocker blocker)
{
    struct rollout *rollout = step->lane->rollout;
    rollout->auditing -= step->blocker == BLOCKER_AUDITING;
    rollout->auditing += blocker == BLOCKER_AUDITING;
    step->blocker = blocker;
    /* A skip shows once it is stored, unless an abort has already made it certain. */
    enum step_state state = blocker_state(blocker);
    bool is_certain = blocker == BLOCKER_ABORTED && !step->trial.after_due;
    step_set_state(step, state != STEP_SKIPPED || is_certain ? state : STEP_PENDING);
}

static void open_step(struct core *core, struct step *step)
{
    const struct target *target = step_target(core, step);
    const struct rollout *rollout = step->lane->rollout;
    step->opened = true;
    step->opening_ticket = core->last_request;
    for (size_t i = 0; target && i < rollout->task_count; i++) {
        struct audit *audit = task_audit(target, &rollout->tasks[i]);
        if (audit)
            audit_soon(core, audit);
    }
}

static void update_blocker(struct core *core, struct step *step)
{
    struct rollout *rollout = step->lane->rollout;
    if (!step->opened && !rollout->stored.aborted && !rollout->stored.undoes)
        open_step(core, step);
    enum blocker own = step_blocker(core, step);
    set_blocker(step, own == BLOCKER_NONE ? lane_blocker(core, step) : own);
    enum step_state state = blocker_state(own);
    /* An automatic fix waits for nobody, so that it ends; a later one takes that target. */
    bool waits = !rollout_is_automatic(rollout) || rollout->stored.enforces;
    if (state == STEP_SKIPPED || (state == STEP_DEFERRED && !waits))
        step_give_up(core, step);
    else if (own == BLOCKER_SPEC_CHANGED)
        step_pause_for_change(core, step);
}

/* Hosts whose change has yet to prove itself go first. Then stopped services, since restarting one
 * costs no capacity; then by rank and name. */
static void queue_as_ready(const struct core *core, struct step *step)
{
    struct index *queue = &step->lane->queue;
    const char *heading = step_heals(step) ? HEALS : READY;
    if (step_is_retried(step) || step_is_lost_between_phases(core, step))
        listing_set(&step->turn, queue, "%s 1 %s", heading, step->name);
    else if (step_is_urgent(core, step))
        listing_set(&step->turn, queue, "%s 2 %s", heading, step->name);
    else
        listing_set(&step->turn, queue, "%s 3 " RANK_FORMAT " %s", heading, step->stored.rank,
                    step->name);
}

static void queue_step(const struct core *core, struct step *step)
{
    struct index *queue = &step->lane->queue;
    if (step_is_waiting(step) && step->blocker == BLOCKER_NONE)
        queue_as_ready(core, step);
    else if (step->activity == ACTIVITY_UNDOING && !step->has_slot)
        listing_set(&step->turn, queue, UNDOES " %s", step->name);
    else if (step->lane->rollout->stored.policy.waves && step_reserves_place(step))
        listing_set(&step->turn, queue, RESERVES " " RANK_FORMAT " %s", step->stored.rank,
                    step->name);
    else
        listing_clear(&step->turn);
}

/* Note what the step waits for outside its own audits, so that it is marked when that happens. */
static void note_waits(struct core *core, struct step *step, const struct target *target)
{
    struct lane *lane = step->lane;
    bool waits = target && step_is_waiting(step);
    if (waits && target_is_taken(target, step) &&
        (step->blocker == BLOCKER_HOST_BUSY || blocker_state(step->blocker) == STEP_SKIPPED))
        listing_set(&step->wait, &core->rollouts.target_waits, "%s %s", step->label,
                    lane->rollout->name);
    else
        listing_clear(&step->wait);

    if ((waits && step->blocker == BLOCKER_OTHERS_IN_PHASES) ||
        (target && step->activity != ACTIVITY_IDLE && gates_are_elsewhere(lane->rollout, target)))
        list_append(&lane->neighbourly, &step->neighbour_link);
    else
        list_remove(&step->neighbour_link);
}

static void on_step_timer(void *core, struct timer *timer)
{
    mark_step_dirty(core, CONTAINER_OF(timer, struct step, timer));
}

static void look_at(struct core *core, struct step *step)
{
    const struct target *target = step_target(core, step);
    step->looked_in = core->rollouts.advances;
    core->rollouts.looks++;
    if (target && !step_is_at_rest(step))
        step_remember_pin(core, step, target);

    enum step_state before = step->state;
    step->timer.fire = on_step_timer;
    timers_set(&core->timers, &step->timer, step_advance(core, step));
    if (step_is_waiting(step))
        update_blocker(core, step);
    if (step->state != before && step_has_target_in_hand(step))
        mark_step_dirty(core, step); /* Between two phases, its patience goes by its state. */
    if (step->state != before && step->state == STEP_SKIPPED)
        mark_heeding_steps_dirty(core, step);

    queue_step(core, step);
    note_waits(core, step, target);
    lane_count_step(step);
    wave_count_step(core, step);
    untried_notice(core, step);
}

void lane_forget_step(struct core *core, struct step *step)
{
    timers_cancel(&core->timers, &step->timer);
    lane_uncount_step(step);
    wave_uncount_step(step);
}

static struct step *step_of(struct listing *turn)
{
    return turn ? CONTAINER_OF(turn, struct step, turn) : NULL;
}

static struct step *first_ready(const struct lane *lane, const char *heading, bool startable)
{
    struct step *step = step_of(listing_first(&lane->queue, heading));
    return step && (!startable || step_may_start(step)) ? step : NULL;
}

/* With `startable`, only steps that no pause holds. */
static struct step *next_ready(const struct lane *lane, bool startable)
{
    struct step *ready = first_ready(lane, READY, startable);
    struct step *heals = first_ready(lane, HEALS, startable);
    if (!ready || !heals)
        return ready ? ready : heals;
    return strcmp(ready->turn.key + sizeof(READY), heals->turn.key + sizeof(HEALS)) < 0 ? ready
                                                                                        : heals;
}

static struct step *next_undo(const struct core *core, const struct lane *lane)
{
    LISTING_FOREACH(turn, &lane->queue, UNDOES) {
        struct step *step = step_of(turn);
        if (undo_wants_slot(core, step) &&
            headcount_blocker(core, &lane->conditions.shortage, step) == BLOCKER_NONE)
            return step;
    }
    return NULL;
}

static bool has_free_slot(const struct lane *lane)
{
    return lane->busy < lane->rollout->stored.policy.hosts_at_once;
}

/* An undo waits for neither a pause, a window nor the delay. Returns whether one has started. */
static bool start_undo(struct core *core, struct lane *lane)
{
    struct step *step = has_free_slot(lane) ? next_undo(core, lane) : NULL;
    if (!step)
        return false;
    step_take_slot(step);
    mark_step_dirty(core, step);
    return true;
}

static size_t count_reserved_ahead(const struct step *next)
{
    struct phrase key;
    snprintf(key.text, sizeof(key.text), RESERVES " " RANK_FORMAT, next->stored.rank);
    return index_after(&next->lane->queue, key.text) - index_after(&next->lane->queue, RESERVES);
}

/* Only one starts, as it may change what holds for the next. Its lane is then dirty again. */
static void start_step(struct core *core, struct lane *lane)
{
    struct rollout *rollout = lane->rollout;
    bool counts_hosts = waves_count_hosts(rollout) && rollout_may_fix(rollout);
    size_t places = counts_hosts ? waves_review(core, rollout) : SIZE_MAX;
    struct step *step = has_free_slot(lane) ? next_ready(lane, true) : NULL;
    if (!step)
        return;
    if (untried_obstacle(core, step)) {
        mark_step_dirty(core, step);
        return;
    }
    if (!step_is_retried(step) &&
        ((rollout_is_in_first_wave(rollout) && lane->places.retried > 0) ||
         (places != SIZE_MAX && places <= count_reserved_ahead(step))))
        return;
    step_start(core, step);
    untried_note_start(core, step);
    mark_step_dirty(core, step);
}

/* A lane between two phases keeps its slot while its hosts wait for each other. */
static bool has_next_step(const struct lane *lane)
{
    return next_ready(lane, true) || (lane_is_half_done(lane) && rollout_may_fix(lane->rollout));
}

/* Use the lane's slot, give it up, or ask for one. Returns when its delay ends, or NEVER. */
static int64_t take_turn(struct core *core, struct lane *lane)
{
    if (lane_is_active(lane) && start_undo(core, lane))
        return NEVER;
    bool may_start = has_next_step(lane);
    bool goes_on = lane_is_active(lane) && may_start && !lane_lacks_place(lane);
    int64_t rest_ms = deadline_left_ms(core, lane->rest);
    if (goes_on && rest_ms == 0)
        start_step(core, lane);
    lane_set_active(core, lane, goes_on || lane->busy > 0);

    bool idle = !lane_is_active(lane);
    lane->wants_slot = idle && (may_start || lane_is_half_done(lane) || next_ready(lane, false));
    lane->wants_undo = idle && next_undo(core, lane);
    lane->may_start = may_start;
    return goes_on && rest_ms > 0 ? core->now.mono_ms + rest_ms : NEVER;
}

/* A step may have been ready for long, and is not marked for all that could hold it up since. */
static void doubt_next_step(struct core *core, struct lane *lane)
{
    struct step *next = lane_is_active(lane) && has_free_slot(lane) ? next_ready(lane, true) : NULL;
    if (next && next->looked_in != core->rollouts.advances)
        mark_step_dirty(core, next);
}

/* Look at steps until none is dirty, or `work_max` is reached. */
static size_t look_at_dirty(struct core *core, struct lane *lane, size_t work_max)
{
    size_t work = 0;
    for (;;) {
        work += lane_review_conditions(core, lane) / HOSTS_PER_LOOK;
        if (list_is_empty(&lane->dirty_steps))
            doubt_next_step(core, lane);
        if (list_is_empty(&lane->dirty_steps))
            return work;
        do {
            look_at(core, CONTAINER_OF(list_pop(&lane->dirty_steps), struct step, dirty_link));
            work += rollout_step_cost(lane->rollout);
            if (work >= work_max && !list_is_empty(&lane->dirty_steps))
                return work;
        } while (!list_is_empty(&lane->dirty_steps));
    }
}

static void watch_site(struct core *core, struct lane *lane)
{
    if (lane->rollout->is_live &&
        (lane->conditions.shortage.minimum > 0 || !list_is_empty(&lane->neighbourly)))
        listing_set(&lane->watch, &core->rollouts.site_watches, "%s %s", lane->name,
                    lane->rollout->name);
    else
        listing_clear(&lane->watch);
}

static void on_timer(void *core, struct timer *timer)
{
    mark_lane_dirty(core, CONTAINER_OF(timer, struct lane, timer));
}

size_t lane_advance(struct core *core, struct lane *lane, size_t work_max)
{
    core->rollouts.advances++;
    size_t work = 1 + look_at_dirty(core, lane, work_max);
    watch_site(core, lane);
    if (!list_is_empty(&lane->dirty_steps)) {
        mark_lane_dirty(core, lane);
        return work;
    }

    list_remove(&lane->dirty_link);
    int64_t wake_ms = take_turn(core, lane);
    wave_count_lane(lane);
    lane_file_claim(lane);
    mark_review_due(core, lane->rollout);
    core->rollouts.group_slot_freed |= lane->counts.paused > 0; /* For automatic fixes. */
    lane->timer.fire = on_timer;
    timers_set(&core->timers, &lane->timer, min_ms(wake_ms, lane_window_due_ms(core, lane)));
    return work;
}
