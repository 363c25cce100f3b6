#include "core/rollout/lane.h"

#include "core/audit/schedule.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/min_available.h"
#include "core/rollout/proposal.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/slots.h"
#include "core/rollout/step.h"
#include "core/rollout/step_slot.h"
#include "core/rollout/target.h"
#include "core/rollout/undo.h"
#include "core/rollout/untried.h"
#include "core/rollout/wave.h"
#include "core/spec/window.h"

static bool is_waiting(const struct step *step)
{
    return step->activity == ACTIVITY_IDLE && !step->proposed && !step_is_over(step);
}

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
    bool reserved = step_reserves_place(step);
    set_blocker(step, step_blocker(core, step));
    core->rollouts.slots_due |= reserved && !step_reserves_place(step) && !rollout->in_last_wave;
    enum step_state state = blocker_state(step->blocker);
    /* An automatic fix waits for nobody, so that it ends; a later one takes that target. */
    bool waits = !rollout_is_automatic(rollout) || rollout->stored.enforces;
    if (state == STEP_SKIPPED || (state == STEP_DEFERRED && !waits))
        step_give_up(core, step);
    else if (step->blocker == BLOCKER_SPEC_CHANGED)
        step_pause_for_change(core, step);
}

/* A phase starts on no host until the one before it has ended on all. */
static void stop_at_barrier(const struct core *core, struct lane *lane)
{
    size_t rearmost = SIZE_MAX, rearmost_moving = SIZE_MAX;
    INDEX_FOREACH(const struct step, step, &lane->steps) {
        size_t position = step->stored.position;
        if (step->state == STEP_COMPLETE || step->state == STEP_SKIPPED ||
            step->state == STEP_SOAKING)
            continue;
        /* Its phase has not ended until its gates have opened. */
        if (step->stored.at_gate && position > 0)
            position--;
        if (position < rearmost)
            rearmost = position;
        if (position < rearmost_moving &&
            (step->state == STEP_PENDING || step->state == STEP_RUNNING))
            rearmost_moving = position;
    }
    INDEX_FOREACH(struct step, step, &lane->steps) {
        bool later_phase = step_is_between_phases(step) && !step->stored.at_gate &&
                           !step_is_lost_between_phases(core, step);
        if (is_waiting(step) && step->blocker == BLOCKER_NONE && later_phase &&
            step->position > rearmost)
            set_blocker(step,
                        step->position > rearmost_moving ? BLOCKER_BARRIER : BLOCKER_BARRIER_STUCK);
    }
}

/* A host that cannot start would leave the others between two phases: on trial, perhaps drained,
 * and holding up their wave. So the subcloud is deferred as a whole. */
static void start_phases_together(struct lane *lane)
{
    const struct rollout *rollout = lane->rollout;
    if (!rollout_has_phases(rollout) || rollout->stored.undoes ||
        (!rollout->stored.policy.waves && !rollout_sees_steps_through(rollout)))
        return;
    bool any_deferred = false;
    INDEX_FOREACH(const struct step, step, &lane->steps)
        any_deferred |= step->state == STEP_DEFERRED && !step->stored.touched;
    for (size_t i = 0; any_deferred && i < lane->steps.count; i++) {
        struct step *step = index_at(&lane->steps, i);
        if (is_waiting(step) && step->blocker == BLOCKER_NONE && !step->stored.touched)
            set_blocker(step, BLOCKER_PEER_DEFERRED);
    }
}

static bool is_half_done(const struct lane *lane)
{
    INDEX_FOREACH(const struct step, step, &lane->steps) {
        if (step->state == STEP_PENDING && (step_is_between_phases(step) || step_is_retried(step)))
            return true;
    }
    return false;
}

static void keep_hosts_available(const struct core *core, struct lane *lane)
{
    struct headcount count = lane_headcount(core, lane);
    for (size_t i = 0; count.minimum > 0 && i < lane->steps.count; i++) {
        struct step *step = index_at(&lane->steps, i);
        if (is_waiting(step) && step->blocker == BLOCKER_NONE)
            set_blocker(step, headcount_blocker(core, &count, step));
    }
}

/* Hosts whose change has yet to prove itself go first. Then stopped services, since restarting one
 * costs no capacity; then by rank and name. With `startable`, only steps that no pause holds. */
static struct step *next_ready(const struct core *core, const struct lane *lane, bool startable)
{
    struct step *first = NULL, *urgent = NULL;
    INDEX_FOREACH(struct step, step, &lane->steps) {
        if (!is_waiting(step) || step->blocker != BLOCKER_NONE ||
            (startable && !step_may_start(step)))
            continue;
        if (step_is_retried(step) || step_is_lost_between_phases(core, step))
            return step;
        if (!urgent && step_is_urgent(core, step))
            urgent = step;
        if (!first || step->stored.rank < first->stored.rank)
            first = step;
    }
    return urgent ? urgent : first;
}

static struct step *next_undo(const struct core *core, const struct lane *lane)
{
    if (lane->rollout->under_way == 0)
        return NULL;
    struct headcount count = lane_headcount(core, lane);
    INDEX_FOREACH(struct step, step, &lane->steps) {
        if (undo_wants_slot(core, step) && headcount_blocker(core, &count, step) == BLOCKER_NONE)
            return step;
    }
    return NULL;
}

static bool has_free_slot(const struct lane *lane)
{
    return lane->busy < lane->rollout->stored.policy.hosts_at_once;
}

/* An undo waits for neither a pause, a window nor the delay. */
static void start_undos(struct core *core, struct lane *lane)
{
    for (struct step *step; has_free_slot(lane) && (step = next_undo(core, lane));) {
        step_take_slot(step);
        keep_hosts_available(core, lane);
        mark_lane_dirty(core, lane);
    }
}

static size_t count_reserved_ahead(const struct step *next)
{
    size_t reserved = 0;
    INDEX_FOREACH(const struct step, step, &next->lane->steps)
        reserved += step->stored.rank < next->stored.rank && step_reserves_place(step);
    return reserved;
}

static void start_steps(struct core *core, struct lane *lane)
{
    struct rollout *rollout = lane->rollout;
    bool counts_hosts = waves_count_hosts(rollout) && rollout_may_fix(rollout);
    size_t places = counts_hosts ? waves_review(core, rollout) : SIZE_MAX;
    for (struct step *step; has_free_slot(lane) && (step = next_ready(core, lane, true));) {
        if (untried_obstacle(core, step)) {
            set_blocker(step, BLOCKER_UNTRIED);
            mark_lane_dirty(core, lane);
            continue;
        }
        if (!step_is_retried(step)) {
            if ((rollout_is_in_first_wave(rollout) && lane_count_retried(lane) > 0) ||
                (places != SIZE_MAX && places-- <= count_reserved_ahead(step)))
                break;
        }
        step_start(core, step);
        untried_note_start(core, step);
        keep_hosts_available(core, lane);
        mark_lane_dirty(core, lane);
    }
}

static int64_t window_opens_ms(const struct core *core, const struct lane *lane)
{
    const struct subcloud *subcloud = index_find(&core->fleet.subclouds, lane->name);
    int64_t wait_ms = subcloud ? subcloud_window_wait_ms(core, subcloud) : 0;
    return wait_ms > 0 ? core->now.mono_ms + window_recheck_ms(wait_ms, core->now.wall_ms) : NEVER;
}

static void on_timer(void *core, struct timer *timer)
{
    mark_lane_dirty(core, CONTAINER_OF(timer, struct lane, timer));
}

/* A lane between two phases keeps its slot while its hosts wait for each other. */
static bool has_next_step(const struct core *core, const struct lane *lane)
{
    return next_ready(core, lane, true) || (lane->half_done && rollout_may_fix(lane->rollout));
}

/* Use the lane's slot, give it up, or ask for one. Returns when its delay ends, or NEVER. */
static int64_t take_turn(struct core *core, struct lane *lane)
{
    if (lane_is_active(lane))
        start_undos(core, lane);
    bool may_start = has_next_step(core, lane);
    bool goes_on = lane_is_active(lane) && may_start && !lane_lacks_place(lane);
    int64_t rest_ms = deadline_left_ms(core, lane->rest);
    if (goes_on && rest_ms == 0)
        start_steps(core, lane);
    lane_set_active(core, lane, goes_on || lane->busy > 0);

    bool idle = !lane_is_active(lane);
    bool wants_slot = idle && (may_start || lane->half_done || next_ready(core, lane, false));
    bool wants_undo = idle && next_undo(core, lane);
    core->rollouts.slots_due |= wants_slot != lane->wants_slot || wants_undo != lane->wants_undo ||
                                may_start != lane->may_start;
    lane->wants_slot = wants_slot;
    lane->wants_undo = wants_undo;
    lane->may_start = may_start;
    return goes_on && rest_ms > 0 ? core->now.mono_ms + rest_ms : NEVER;
}

void lane_advance(struct core *core, struct lane *lane)
{
    int64_t wake_ms = NEVER;
    bool awaits_window = false;
    INDEX_FOREACH(struct step, step, &lane->steps) {
        wake_ms = min_ms(wake_ms, step_advance(core, step));
        if (is_waiting(step))
            update_blocker(core, step);
        awaits_window |= is_waiting(step) && step->blocker == BLOCKER_WINDOW;
    }
    start_phases_together(lane);
    stop_at_barrier(core, lane);
    keep_hosts_available(core, lane);
    lane->half_done = is_half_done(lane);
    wake_ms = min_ms(wake_ms, take_turn(core, lane));

    lane->timer.fire = on_timer;
    timers_set(&core->timers, &lane->timer,
               awaits_window ? min_ms(wake_ms, window_opens_ms(core, lane)) : wake_ms);
}
