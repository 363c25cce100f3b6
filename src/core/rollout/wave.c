#include "core/rollout/wave.h"

#include <stdlib.h>

#include "core/model/dirty.h"
#include "core/model/event_recorder.h"
#include "core/rollout/blocker.h"
#include "core/rollout/proposal.h"
#include "core/rollout/target.h"
#include "core/rollout/untried.h"

/* A failure that an operator has passed over gives its place to the next, so that even then the
 * change must be kept somewhere before it spreads. A canary's counts as passed. */
static bool has_verdict(const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    const struct trial *trial = &step->trial;
    if (!step_is_over(step) || trial->generation != rollout->stored.generation)
        return false;
    bool gave_way = trial->forgiven && trial->wave == rollout->wave && !rollout->stored.canary;
    return step->state == STEP_COMPLETE || (step->is_failure && !gave_way);
}

/* For a step that is not skipped. If its target cannot be audited now, its last verdict decides. */
static bool is_known_to_need_fix(const struct core *core, const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    bool is_unheard = step->blocker == BLOCKER_OFFLINE || step->blocker == BLOCKER_RECONNECTING ||
                      step->blocker == BLOCKER_UNKNOWN || step->blocker == BLOCKER_AUDITING;
    if (!is_unheard || step->activity != ACTIVITY_IDLE || step->stored.touched ||
        rollout->stored.force)
        return true;
    const struct target *target = step_target(core, step);
    for (size_t i = 0; target && i < rollout->task_count; i++) {
        const struct audit *audit = task_audit(target, &rollout->tasks[i]);
        if (audit && audit->conclusive == STATUS_OUT_OF_SYNC)
            return true;
    }
    return false;
}

static bool holds_place(const struct step *step)
{
    const struct rollout_record *rollout = &step->lane->rollout->stored;
    bool has_begun = step->activity != ACTIVITY_IDLE || (step->stored.touched && !rollout->canary);
    return has_verdict(step) || step_is_retried(step) ||
           (has_begun && !step_is_over(step) && !step_is_undoing(step) &&
            step->trial.generation == rollout->generation);
}

/* A host that waits between two phases has not left its trial either. If the spec has changed
 * since, it waits for a place like any other, and must not fill that itself. */
static bool is_on_trial_between_phases(const struct step *step)
{
    const struct rollout_record *rollout = &step->lane->rollout->stored;
    return !rollout->canary && !step_is_over(step) && step->stored.touched &&
           step->trial.generation == rollout->generation;
}

static bool is_under_way(const struct step *step)
{
    return (step->activity != ACTIVITY_IDLE && !step_is_over(step)) || step_is_retried(step);
}

static struct place place_of_step(const struct core *core, const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    bool tried = has_verdict(step), earlier = step->trial.wave < rollout->wave;
    bool waits = !step_is_over(step) && step->activity == ACTIVITY_IDLE;
    /* A skip takes a commit, and most of a large fleet may be waiting for that. */
    bool is_open = !step_is_over(step) && !(waits && blocker_state(step->blocker) == STEP_SKIPPED);
    return (struct place){
        .needs_fix = tried || is_open,
        .is_known = tried || (is_open && is_known_to_need_fix(core, step)),
        .tried = tried,
        .tried_before = tried && earlier,
        .kept = tried && !earlier && (step->state == STEP_COMPLETE || rollout->stored.canary),
        .under_way = is_under_way(step),
        .between_phases = is_on_trial_between_phases(step),
        .holds = holds_place(step),
        .reserves = step_reserves_place(step),
        .retried = step_is_retried(step),
    };
}

/* `steps` is the tally of the lane's steps. */
static struct place place_of_lane(const struct lane *lane, const struct wave_tally *steps)
{
    return (struct place){
        .needs_fix = steps->need_fix > 0,
        .is_known = steps->known > 0,
        .tried = steps->tried > 0,
        .tried_before = steps->tried_before > 0,
        .kept = steps->kept > 0,
        .under_way = lane_is_active(lane) || steps->under_way > 0 || steps->between_phases > 0 ||
                     (steps->tried > 0 && lane->wants_slot),
        .placed_claim = lane_claims_slot(lane) && (steps->hold > 0 || lane->has_place),
    };
}

/* `sign` is 1, or -1 to take the place out again. */
static void add_place(struct wave_tally *tally, struct place place, int sign)
{
    tally->need_fix += sign * place.needs_fix;
    tally->known += sign * place.is_known;
    tally->tried += sign * place.tried;
    tally->tried_before += sign * place.tried_before;
    tally->kept += sign * place.kept;
    tally->under_way += sign * place.under_way;
    tally->taken += sign * (place.tried || place.under_way);
    tally->between_phases += sign * place.between_phases;
    tally->hold += sign * place.holds;
    tally->reserve += sign * place.reserves;
    tally->retried += sign * place.retried;
    tally->placed_claims += sign * place.placed_claim;
}

static void replace_place(struct wave_tally *tally, struct place *counted, struct place now)
{
    add_place(tally, *counted, -1);
    add_place(tally, now, +1);
    *counted = now;
}

void wave_count_step(const struct core *core, struct step *step)
{
    replace_place(&step->lane->places, &step->place, place_of_step(core, step));
}

void wave_uncount_step(struct step *step)
{
    replace_place(&step->lane->places, &step->place, (struct place){0});
    wave_count_lane(step->lane);
}

void wave_count_lane(struct lane *lane)
{
    struct place now = place_of_lane(lane, &lane->places);
    replace_place(&lane->rollout->places, &lane->place, now);
}

void wave_uncount_lane(struct lane *lane)
{
    replace_place(&lane->rollout->places, &lane->place, (struct place){0});
}

struct wave_tally waves_recount(const struct core *core, const struct rollout *rollout)
{
    struct wave_tally lanes = {0};
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        struct wave_tally steps = {0};
        INDEX_FOREACH(const struct step, step, &lane->steps)
            add_place(&steps, place_of_step(core, step), +1);
        if (waves_count_hosts(rollout))
            return steps;
        add_place(&lanes, place_of_lane(lane, &steps), +1);
    }
    return lanes;
}

/* What a verdict or a failure counts for depends on the wave, so each wave counts those afresh. */
static void follow_wave(const struct core *core, struct rollout *rollout)
{
    if (rollout->tallied_wave == rollout->wave)
        return;
    rollout->tallied_wave = rollout->wave;
    rollout->untried_is_known = false;
    INDEX_FOREACH(struct lane, lane, &rollout->lanes) {
        if (lane->places.tried == 0 && rollout->failures == 0)
            continue;
        INDEX_FOREACH(struct step, step, &lane->steps)
            wave_count_step(core, step);
        wave_count_lane(lane);
    }
}

struct wave_tally waves_tally(const struct rollout *rollout)
{
    const struct lane *only = waves_count_hosts(rollout) ? index_at(&rollout->lanes, 0) : NULL;
    return only ? only->places : rollout->places;
}

static struct wave_total total_of(struct wave_tally tally)
{
    return (struct wave_total){(size_t)tally.need_fix, (size_t)tally.known};
}

struct wave_total waves_total(const struct core *core, const struct rollout *rollout)
{
    return total_of(waves_recount(core, rollout));
}

/* Sites that cannot be seen may well be in sync, and must not swell a percentage. */
static size_t first_wave_size(const struct rollout *rollout, struct wave_total total)
{
    const json_t *first = json_array_get(rollout->stored.policy.waves, 0);
    size_t size = rollout->stored.canary
                      ? rollout->stored.canary
                      : share_rounded_up(share_decode(first), total.known > 0 ? total.known : 1);
    return size < total.need_fix ? size : total.need_fix;
}

/* A percentage of few may come to no more than the wave before it. Such a wave is left out. */
size_t wave_limit(const struct rollout *rollout, size_t wave, size_t done, struct wave_total total)
{
    if (wave == 0 && rollout_has_waves(rollout))
        return first_wave_size(rollout, total);
    const json_t *waves = rollout->stored.policy.waves;
    size_t limit = 0;
    for (size_t i = 0; limit <= done && i < json_array_size(waves); i++)
        limit = share_rounded_up(share_decode(json_array_get(waves, i)),
                                 i == 0 ? total.known : total.need_fix);
    return limit > done && limit < total.need_fix ? limit : SIZE_MAX;
}

static void start_next_wave(struct core *core, struct rollout *rollout)
{
    rollout->wave++;
    follow_wave(core, rollout);
    if (rollout->stored.canary)
        return;
    char *entity = xasprintf("rollout=%s", rollout_id(rollout));
    event_record(core, "rollout-wave", entity,
                 "rollout %s has passed wave %zu, and starts wave %zu", rollout_id(rollout),
                 rollout->wave, rollout->wave + 1);
    free(entity);
}

static size_t count_free_places(struct core *core, struct rollout *rollout)
{
    rollout->in_last_wave |= !rollout_has_waves(rollout) || rollout->stored.proven;
    while (!rollout->in_last_wave) {
        struct wave_tally tally = waves_tally(rollout);
        size_t tried = (size_t)tally.tried, taken = (size_t)tally.taken;
        size_t limit =
            wave_limit(rollout, rollout->wave, (size_t)tally.tried_before, total_of(tally));
        bool any_left = tally.taken < tally.need_fix;
        if (limit == SIZE_MAX || (tally.kept > 0 && tally.under_way == 0 && !any_left)) {
            rollout->in_last_wave = true;
        } else if (tried < limit || tally.under_way > 0 || !any_left) {
            return limit > taken ? limit - taken : 0;
        } else if (tally.kept == 0) {
            rollout_propose_pause(core, rollout, "no host of wave %zu was kept", rollout->wave + 1);
            return 0;
        } else {
            start_next_wave(core, rollout);
        }
    }
    return SIZE_MAX;
}

size_t waves_review(struct core *core, struct rollout *rollout)
{
    follow_wave(core, rollout);
    size_t places = count_free_places(core, rollout);
    untried_review(core, rollout);
    if (json_object_size(rollout->untried) == 0)
        return places;
    size_t limit = first_wave_size(rollout, total_of(waves_tally(rollout)));
    if (limit > rollout->untried_limit)
        mark_rollout_steps_dirty(core, rollout);
    rollout->untried_limit = limit;
    return places;
}

static bool is_limited_by_wave(const struct rollout *rollout)
{
    return rollout_has_waves(rollout) && !rollout->in_last_wave && !rollout->stored.proven;
}

bool rollout_is_in_first_wave(const struct rollout *rollout)
{
    return is_limited_by_wave(rollout) && rollout->wave == 0;
}

bool waves_prove_spec(const struct rollout *rollout)
{
    if (!rollout->in_last_wave || !rollout_may_fix(rollout) || rollout->counts[STEP_COMPLETE] == 0)
        return false;
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (step->state == STEP_COMPLETE && has_verdict(step))
                return true;
        }
    }
    return false;
}

bool lane_has_place(const struct lane *lane)
{
    return lane->places.hold > 0 || lane->has_place;
}

bool lane_lacks_place(const struct lane *lane)
{
    const struct rollout *rollout = lane->rollout;
    return is_limited_by_wave(rollout) && !waves_count_hosts(rollout) && !lane_has_place(lane);
}

bool step_reserves_place(const struct step *step)
{
    return !step->lane->rollout->stored.canary && step->state == STEP_PENDING &&
           step->activity == ACTIVITY_IDLE && !step->stored.touched &&
           step->blocker != BLOCKER_NONE && blocker_state(step->blocker) == STEP_PENDING;
}

bool lane_reserves_place(const struct lane *lane)
{
    return lane->places.reserve > 0 && lane_lacks_place(lane);
}
