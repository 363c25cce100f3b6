#include "core/rollout/lane_rules.h"

#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/blocker.h"
#include "core/rollout/min_available.h"
#include "core/spec/window.h"

static bool is_deferred_by_lane(const struct step *step)
{
    return step_is_waiting(step) &&
           (step->blocker == BLOCKER_PEER_DEFERRED || step->blocker == BLOCKER_BARRIER_STUCK ||
            step->blocker == BLOCKER_MIN_AVAILABLE);
}

static struct step_marks marks_of(const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    enum step_state state = step->state;
    struct step_marks marks = {
        .half_done =
            state == STEP_PENDING && (step_is_between_phases(step) || step_is_retried(step)),
        .cannot_start =
            state == STEP_DEFERRED && !step->stored.touched && !is_deferred_by_lane(step),
        .awaits_window = step_is_waiting(step) &&
                         (step->blocker == BLOCKER_WINDOW || step->blocker == BLOCKER_TIMEZONE),
        .paused = step->paused,
    };
    if (!rollout_has_phases(rollout) || step->stored.position > rollout->task_count ||
        state == STEP_COMPLETE || state == STEP_SKIPPED || state == STEP_SOAKING)
        return marks;
    marks.holds_barrier = true;
    marks.moves = state == STEP_PENDING || state == STEP_RUNNING ||
                  (is_deferred_by_lane(step) && step->blocker != BLOCKER_PEER_DEFERRED);
    /* Its phase has not ended until its gates have opened. */
    marks.position = step->stored.position - (step->stored.at_gate && step->stored.position > 0);
    return marks;
}

/* `sign` is 1, or -1 to take the marks out again. */
static void add_marks(struct lane *lane, struct step_marks marks, int sign)
{
    struct lane_counts *counts = &lane->counts;
    counts->half_done += sign * marks.half_done;
    counts->cannot_start += sign * marks.cannot_start;
    counts->await_window += sign * marks.awaits_window;
    counts->paused += sign * marks.paused;
    if (!marks.holds_barrier)
        return;
    if (!counts->at_task)
        counts->at_task = xcalloc(lane->rollout->task_count + 1, sizeof(*counts->at_task));
    counts->at_task[marks.position].steps += sign;
    counts->at_task[marks.position].moving += sign * marks.moves;
}

void lane_uncount_step(struct step *step)
{
    add_marks(step->lane, step->marks, -1);
    step->marks = (struct step_marks){0};
}

void lane_count_step(struct step *step)
{
    lane_uncount_step(step);
    step->marks = marks_of(step);
    add_marks(step->lane, step->marks, +1);
}

/* A host that cannot start would leave the others between two phases: on trial, perhaps drained,
 * and holding up their wave. So the subcloud is deferred as a whole. */
static bool starts_phases_together(const struct rollout *rollout)
{
    return rollout_has_phases(rollout) && !rollout->stored.undoes &&
           (rollout->stored.policy.waves || rollout_sees_steps_through(rollout));
}

static void find_rearmost(const struct lane *lane, struct lane_conditions *conditions)
{
    conditions->rearmost = conditions->rearmost_moving = SIZE_MAX;
    for (size_t i = lane->counts.at_task ? lane->rollout->task_count + 1 : 0; i-- > 0;) {
        if (lane->counts.at_task[i].steps > 0)
            conditions->rearmost = i;
        if (lane->counts.at_task[i].moving > 0)
            conditions->rearmost_moving = i;
    }
}

static bool lacks_gate(const struct rollout *rollout, const struct subcloud *subcloud)
{
    const json_t *gates = rollout->stored.policy.gates;
    for (size_t i = 0; i < json_array_size(gates); i++) {
        if (!index_find(&subcloud->rollups, json_string_value(json_array_get(gates, i))))
            return true;
    }
    return false;
}

static bool are_same(const struct lane_conditions *a, const struct lane_conditions *b)
{
    return a->peer_deferred == b->peer_deferred && a->lacks_gate == b->lacks_gate &&
           a->window_closed == b->window_closed && a->zone_unknown == b->zone_unknown &&
           a->rearmost == b->rearmost && a->rearmost_moving == b->rearmost_moving &&
           a->shortage.minimum == b->shortage.minimum &&
           a->shortage.in_service == b->shortage.in_service &&
           a->shortage.at_work == b->shortage.at_work;
}

size_t lane_review_conditions(struct core *core, struct lane *lane)
{
    const struct subcloud *subcloud = index_find(&core->fleet.subclouds, lane->name);
    size_t hosts_seen = 0;
    int64_t window_wait_ms = subcloud ? subcloud_window_wait_ms(core, subcloud) : 0;
    struct lane_conditions now = {
        .peer_deferred = lane->counts.cannot_start > 0 && starts_phases_together(lane->rollout),
        .lacks_gate = subcloud && lacks_gate(lane->rollout, subcloud),
        .window_closed = window_wait_ms != 0,
        .zone_unknown = window_wait_ms < 0,
        .shortage = lane_shortage(core, lane, &hosts_seen),
    };
    find_rearmost(lane, &now);
    if (!are_same(&now, &lane->conditions))
        mark_lane_steps_dirty(core, lane);
    lane->conditions = now;
    return hosts_seen;
}

static enum blocker barrier_blocker(const struct core *core, const struct step *step)
{
    const struct lane_conditions *conditions = &step->lane->conditions;
    if (step->position <= conditions->rearmost || !step_is_between_phases(step) ||
        step->stored.at_gate || step_is_lost_between_phases(core, step))
        return BLOCKER_NONE;
    return step->position > conditions->rearmost_moving ? BLOCKER_BARRIER : BLOCKER_BARRIER_STUCK;
}

enum blocker lane_blocker(const struct core *core, const struct step *step)
{
    const struct lane_conditions *conditions = &step->lane->conditions;
    if (conditions->peer_deferred && !step->stored.touched)
        return BLOCKER_PEER_DEFERRED;
    enum blocker blocker = barrier_blocker(core, step);
    return blocker != BLOCKER_NONE ? blocker : headcount_blocker(core, &conditions->shortage, step);
}

int64_t lane_window_due_ms(const struct core *core, const struct lane *lane)
{
    bool matters =
        lane->conditions.window_closed ? lane->counts.await_window > 0 : lane->queue.count > 0;
    const struct subcloud *subcloud =
        matters ? index_find(&core->fleet.subclouds, lane->name) : NULL;
    if (!subcloud || !subcloud->group->spec.window)
        return NEVER;
    int64_t wait_ms = subcloud_window_wait_ms(core, subcloud);
    if (wait_ms <= 0) /* A window closes on the minute, and a timezone may yet be installed. */
        wait_ms = MINUTE_MS - core->now.wall_ms % MINUTE_MS;
    return core->now.mono_ms + window_recheck_ms(wait_ms, core->now.wall_ms);
}
