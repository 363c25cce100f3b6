#include "core/rollout/lane.h"

#include "core/audit/schedule.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/canary.h"
#include "core/rollout/proposal.h"
#include "core/rollout/rollout_record.h"
#include "core/rollout/slots.h"
#include "core/rollout/step.h"
#include "core/rollout/target.h"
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
    step_set_state(step,
                   state != STEP_SKIPPED || blocker == BLOCKER_ABORTED ? state : STEP_PENDING);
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
    if (!step->opened && !rollout->stored.aborted)
        open_step(core, step);
    set_blocker(step, step_blocker(core, step));
    enum step_state state = blocker_state(step->blocker);
    /* An automatic rollout waits for nobody, so that it ends; a later one takes that target. */
    if (state == STEP_SKIPPED || (state == STEP_DEFERRED && rollout_is_automatic(rollout)))
        step_skip(core, step);
    else if (step->blocker == BLOCKER_SPEC_CHANGED)
        step_pause_for_change(core, step);
}

/* A phase starts on no host until the one before it has ended on all. */
static void stop_at_barrier(const struct core *core, struct lane *lane)
{
    size_t rearmost = SIZE_MAX, rearmost_moving = SIZE_MAX;
    INDEX_FOREACH(const struct step, step, &lane->steps) {
        size_t position = step->stored.position;
        if (step->state == STEP_COMPLETE || step->state == STEP_SKIPPED)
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

static bool is_half_done(const struct lane *lane)
{
    INDEX_FOREACH(const struct step, step, &lane->steps) {
        if (step->state == STEP_PENDING && (step_is_between_phases(step) || step_is_retried(step)))
            return true;
    }
    return false;
}

/* Hosts whose change has yet to prove itself go first. Then stopped services, since restarting one
 * costs no capacity; then by name. */
static struct step *next_ready(const struct core *core, const struct lane *lane)
{
    struct step *first = NULL, *urgent = NULL;
    INDEX_FOREACH(struct step, step, &lane->steps) {
        if (!is_waiting(step) || step->blocker != BLOCKER_NONE)
            continue;
        if (step_is_retried(step) || step_is_lost_between_phases(core, step))
            return step;
        if (!urgent && step_is_urgent(core, step))
            urgent = step;
        first = first ? first : step;
    }
    return urgent ? urgent : first;
}

static void start_steps(struct core *core, struct lane *lane)
{
    struct rollout *rollout = lane->rollout;
    size_t room = canaries_are_hosts(rollout) ? canary_count_room(rollout) : SIZE_MAX;
    struct step *step;
    while (lane->busy < rollout->stored.hosts_at_once && (step = next_ready(core, lane))) {
        bool awaits_canary =
            rollout->stored.canary && !rollout->canary_passed && lane_count_retried(lane) > 0;
        if (!step_is_retried(step) && (awaits_canary || room-- == 0))
            break;
        step_start(core, step);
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

void lane_advance(struct core *core, struct lane *lane)
{
    int64_t now_ms = core->now.mono_ms, wake_ms = NEVER;
    bool awaits_window = false;
    INDEX_FOREACH(struct step, step, &lane->steps) {
        wake_ms = min_ms(wake_ms, step_advance(core, step));
        if (is_waiting(step))
            update_blocker(core, step);
        awaits_window |= is_waiting(step) && step->blocker == BLOCKER_WINDOW;
    }
    stop_at_barrier(core, lane);
    lane->half_done = is_half_done(lane);

    bool ready = lane->half_done || next_ready(core, lane);
    bool goes_on = lane_is_active(lane) && ready && rollout_may_fix(lane->rollout);
    int64_t rest_ms = deadline_left_ms(core, lane->rest);
    if (goes_on && rest_ms == 0)
        start_steps(core, lane);
    else if (goes_on)
        wake_ms = min_ms(wake_ms, now_ms + rest_ms);
    lane_set_active(core, lane, goes_on || lane->busy > 0);

    bool wants_slot = ready && !lane_is_active(lane);
    core->rollouts.slots_due |= wants_slot != lane->wants_slot;
    lane->wants_slot = wants_slot;
    lane->timer.fire = on_timer;
    timers_set(&core->timers, &lane->timer,
               awaits_window ? min_ms(wake_ms, window_opens_ms(core, lane)) : wake_ms);
}
