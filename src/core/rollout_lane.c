/* A lane runs up to hosts_at_once of its steps, a delay apart. It counts against max_parallel and
 * its group's limit from its first step until it has none running, none ready and none half
 * done. */
#include "core/rollout_engine.h"
#include "core/window.h"

void lane_stir(struct core *core, struct lane *lane)
{
    if (!list_is_linked(&lane->stirred_link))
        list_append(&core->rollouts.stirred, &lane->stirred_link);
}

static bool is_active(const struct lane *lane)
{
    return list_is_linked(&lane->active_link);
}

static void set_active(struct core *core, struct lane *lane, bool active)
{
    if (active == is_active(lane))
        return;
    if (active) {
        list_append(&core->rollouts.active, &lane->active_link);
        lane->rollout->active_lanes++;
    } else {
        list_remove(&lane->active_link);
        lane->rollout->active_lanes--;
    }
    core->rollouts.admission_due = true;
}

static bool is_waiting(const struct step *step)
{
    return step->activity == ACTIVITY_IDLE && !step->proposed && !step_is_over(step);
}

static void set_hindrance(struct step *step, enum hindrance hindrance)
{
    struct rollout *rollout = step->lane->rollout;
    rollout->auditing -= step->hindrance == HINDRANCE_AUDITING;
    rollout->auditing += hindrance == HINDRANCE_AUDITING;
    step->hindrance = hindrance;
    /* A skip shows once it is stored, unless an abort has already made it certain. */
    enum step_state state = hindrance_state(hindrance);
    step_set_state(step,
                   state != STEP_SKIPPED || hindrance == HINDRANCE_ABORTED ? state : STEP_PENDING);
}

static void open_step(struct core *core, struct step *step)
{
    const struct host *host = step_host(core, step);
    const struct rollout *rollout = step->lane->rollout;
    step->opened = true;
    step->opening_ticket = core->last_request;
    for (size_t i = 0; host && i < rollout->task_count; i++) {
        struct audit *audit = step_audit(host, &rollout->tasks[i]);
        if (audit)
            audit_request(core, audit, core->now);
    }
}

static void classify(struct core *core, struct step *step)
{
    struct rollout *rollout = step->lane->rollout;
    if (!step->opened && !rollout->stored.aborted)
        open_step(core, step);
    set_hindrance(step, hindrance_of(core, step));
    enum step_state state = hindrance_state(step->hindrance);
    /* An automatic rollout waits for nobody, so that it ends; a later one takes that host. */
    if (state == STEP_SKIPPED || (state == STEP_DEFERRED && rollout_is_automatic(rollout)))
        step_skip(core, step);
    else if (step->hindrance == HINDRANCE_SPEC_CHANGED)
        step_pause_for_change(core, step);
}

/* A phase starts on no host until the one before it has ended on all. */
static void hold_at_barrier(const struct core *core, struct lane *lane)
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
        if (is_waiting(step) && step->hindrance == HINDRANCE_NONE && later_phase &&
            step->position > rearmost)
            set_hindrance(step, step->position > rearmost_moving ? HINDRANCE_BARRIER
                                                                 : HINDRANCE_BARRIER_STUCK);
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

static size_t count_retried(const struct lane *lane)
{
    size_t retried = 0;
    INDEX_FOREACH(const struct step, step, &lane->steps)
        retried += step_is_retried(step);
    return retried;
}

/* Hosts whose change has yet to prove itself go first. Then stopped services, since restarting one
 * costs no capacity; then by name. */
static struct step *next_ready(const struct core *core, const struct lane *lane)
{
    struct step *first = NULL, *urgent = NULL;
    INDEX_FOREACH(struct step, step, &lane->steps) {
        if (!is_waiting(step) || step->hindrance != HINDRANCE_NONE)
            continue;
        if (step_is_retried(step) || step_is_lost_between_phases(core, step))
            return step;
        if (!urgent && step_is_urgent(core, step))
            urgent = step;
        first = first ? first : step;
    }
    return urgent ? urgent : first;
}

/* Canaries are subclouds, or hosts if the rollout has only one subcloud. */
static bool canaries_are_hosts(const struct rollout *rollout)
{
    return rollout->lanes.count == 1;
}

static size_t count_tried(const struct lane *lane)
{
    size_t tried = 0;
    INDEX_FOREACH(const struct step, step, &lane->steps)
        tried += step->state == STEP_COMPLETE || step->state == STEP_FAILED;
    return tried;
}

/* A canary that is retried keeps its place even while it is deferred. */
static bool is_under_way(const struct lane *lane)
{
    return is_active(lane) || count_retried(lane) > 0 ||
           (lane->wants_slot && (lane->half_done || count_tried(lane) > 0));
}

size_t rollout_canary_room(const struct rollout *rollout)
{
    if (rollout->canary_passed)
        return SIZE_MAX;
    size_t passed = 0, under_way = 0, canaries = rollout->stored.canary;
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        if (canaries_are_hosts(rollout)) {
            passed = count_tried(lane);
            under_way = lane->busy + count_retried(lane);
        } else if (is_under_way(lane)) {
            under_way++;
        } else {
            passed += count_tried(lane) > 0;
        }
    }
    if (passed >= canaries)
        return SIZE_MAX;
    return canaries > passed + under_way ? canaries - passed - under_way : 0;
}

static size_t take_canary_room(struct rollout *rollout)
{
    size_t room = rollout_canary_room(rollout);
    rollout->canary_passed = room == SIZE_MAX;
    return room;
}

static void start_steps(struct core *core, struct lane *lane)
{
    struct rollout *rollout = lane->rollout;
    size_t room = canaries_are_hosts(rollout) ? take_canary_room(rollout) : SIZE_MAX;
    struct step *step;
    while (lane->busy < rollout->stored.hosts_at_once && (step = next_ready(core, lane))) {
        bool awaits_canary =
            rollout->stored.canary && !rollout->canary_passed && count_retried(lane) > 0;
        if (!step_is_retried(step) && (awaits_canary || room-- == 0))
            break;
        step_start(core, step);
        lane_stir(core, lane);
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
    lane_stir(core, CONTAINER_OF(timer, struct lane, timer));
}

void lane_advance(struct core *core, struct lane *lane)
{
    int64_t now_ms = core->now.mono_ms, wake_ms = NEVER;
    bool awaits_window = false;
    INDEX_FOREACH(struct step, step, &lane->steps) {
        wake_ms = min_ms(wake_ms, step_advance(core, step));
        if (is_waiting(step))
            classify(core, step);
        awaits_window |= is_waiting(step) && step->hindrance == HINDRANCE_WINDOW;
    }
    hold_at_barrier(core, lane);
    lane->half_done = is_half_done(lane);

    bool ready = lane->half_done || next_ready(core, lane);
    bool goes_on = is_active(lane) && ready && rollout_may_fix(lane->rollout);
    int64_t rest_ms = deadline_left_ms(core, lane->rest);
    if (goes_on && rest_ms == 0)
        start_steps(core, lane);
    else if (goes_on)
        wake_ms = min_ms(wake_ms, now_ms + rest_ms);
    set_active(core, lane, goes_on || lane->busy > 0);

    bool wants_slot = ready && !is_active(lane);
    core->rollouts.admission_due |= wants_slot != lane->wants_slot;
    lane->wants_slot = wants_slot;
    lane->timer.fire = on_timer;
    timers_set(&core->timers, &lane->timer,
               awaits_window ? min_ms(wake_ms, window_opens_ms(core, lane)) : wake_ms);
}

static bool only_awaits_operator(const struct lane *lane)
{
    size_t paused = 0;
    INDEX_FOREACH(const struct step, step, &lane->steps)
        paused += step->paused;
    return paused > 0 && paused == lane->busy;
}

static const struct lane *first_active_lane(const struct core *core, const char *subcloud,
                                            bool skips_paused)
{
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live) {
        const struct lane *lane = index_find(&rollout->lanes, subcloud);
        if (lane && is_active(lane) && !(skips_paused && only_awaits_operator(lane)))
            return lane;
    }
    return NULL;
}

static const struct group *group_of(const struct core *core, const struct lane *lane)
{
    const struct subcloud *subcloud = index_find(&core->fleet.subclouds, lane->name);
    return subcloud ? subcloud->group : NULL;
}

/* How many of the group's subclouds are in rollouts now; one in several counts once. A pause may
 * last for weeks, and must not keep the group's certificates from being renewed. */
static int64_t group_load(const struct core *core, const struct group *group,
                          const struct rollout *asker)
{
    int64_t load = 0;
    LIST_EACH(link, &core->rollouts.active) {
        const struct lane *lane = CONTAINER_OF(link, struct lane, active_link);
        load += group_of(core, lane) == group &&
                first_active_lane(core, lane->name, rollout_is_automatic(asker)) == lane;
    }
    return load;
}

static const struct group *limiting_group(const struct core *core, const struct lane *lane)
{
    const struct group *group = group_of(core, lane);
    return group && group->spec.max_parallel ? group : NULL;
}

/* Nothing, if another rollout is already at work in its subcloud. */
static int64_t added_load(const struct core *core, const struct lane *lane)
{
    return !first_active_lane(core, lane->name, rollout_is_automatic(lane->rollout));
}

const struct group *lane_full_group(const struct core *core, const struct lane *lane)
{
    const struct group *group = limiting_group(core, lane);
    int64_t load = group ? group_load(core, group, lane->rollout) + added_load(core, lane) : 0;
    return group && load > group->spec.max_parallel ? group : NULL;
}

/* `loads` remembers each group's load for the length of one admission. */
static bool take_group_slot(const struct core *core, const struct lane *lane, json_t *loads)
{
    const struct group *group = limiting_group(core, lane);
    if (!group)
        return true;
    if (!json_object_get(loads, group->name))
        json_put_int(loads, group->name, group_load(core, group, lane->rollout));
    int64_t load = json_get_int(loads, group->name, 0) + added_load(core, lane);
    if (load <= group->spec.max_parallel)
        json_put_int(loads, group->name, load);
    return load <= group->spec.max_parallel;
}

/* A canary that was stuck between two phases held nobody up, so another may have taken its place.
 */
static bool has_lost_canary_place(const struct lane *lane)
{
    if (!lane->half_done || count_tried(lane) > 0 || count_retried(lane) > 0)
        return false;
    size_t places = 0;
    INDEX_FOREACH(const struct lane, other, &lane->rollout->lanes)
        places += is_active(other) || count_tried(other) > 0 || count_retried(other) > 0;
    return places >= lane->rollout->stored.canary;
}

/* Those that are `half_done`, or the others. */
static void admit_some(struct core *core, struct rollout *rollout, bool half_done)
{
    size_t room = canaries_are_hosts(rollout) ? SIZE_MAX : take_canary_room(rollout);
    json_t *loads = json_object();
    INDEX_FOREACH(struct lane, lane, &rollout->lanes) {
        if (rollout->active_lanes >= rollout->stored.max_parallel)
            break;
        if (!lane->wants_slot || lane->half_done != half_done)
            continue;
        bool new_canary = room != SIZE_MAX && !is_under_way(lane);
        if ((new_canary && room == 0) || (room != SIZE_MAX && has_lost_canary_place(lane)) ||
            !take_group_slot(core, lane, loads))
            continue;
        room -= new_canary;
        lane->wants_slot = false;
        set_active(core, lane, true);
        lane_stir(core, lane);
    }
    json_decref(loads);
}

void lanes_admit(struct core *core, struct rollout *rollout)
{
    admit_some(core, rollout, true);
    admit_some(core, rollout, false);
}
