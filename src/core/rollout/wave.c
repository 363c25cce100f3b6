#include "core/rollout/wave.h"

#include <stdlib.h>

#include "core/model/event_recorder.h"
#include "core/rollout/blocker.h"
#include "core/rollout/proposal.h"
#include "core/rollout/target.h"
#include "core/rollout/untried.h"

/* What one subcloud, or one host, is to the waves. */
struct place {
    bool needs_fix;
    bool is_known;     /* That is no mere guess; see is_known_to_need_fix(). */
    bool tried;        /* A step has given a verdict on the change... */
    bool tried_before; /* ...in an earlier wave. */
    bool kept;         /* A step was kept in the present wave. */
    bool under_way;
};

struct tally {
    struct wave_total total;
    size_t tried, tried_before, kept, under_way;
    size_t taken; /* Those that are tried or under way. */
};

size_t lane_count_retried(const struct lane *lane)
{
    size_t retried = 0;
    INDEX_FOREACH(const struct step, step, &lane->steps)
        retried += step_is_retried(step);
    return retried;
}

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

static void add_step(const struct core *core, struct place *place, const struct step *step)
{
    const struct rollout *rollout = step->lane->rollout;
    bool tried = has_verdict(step), earlier = step->trial.wave < rollout->wave;
    bool waits = !step_is_over(step) && step->activity == ACTIVITY_IDLE;
    /* A skip takes a commit, and most of a large fleet may be waiting for that. */
    bool is_open = !step_is_over(step) && !(waits && blocker_state(step->blocker) == STEP_SKIPPED);
    place->needs_fix |= tried || is_open;
    place->is_known |= tried || (is_open && is_known_to_need_fix(core, step));
    place->tried |= tried;
    place->tried_before |= tried && earlier;
    place->kept |= tried && !earlier && (step->state == STEP_COMPLETE || rollout->stored.canary);
    place->under_way |=
        (step->activity != ACTIVITY_IDLE && !step_is_over(step)) || step_is_retried(step);
}

static struct place place_of_lane(const struct core *core, const struct lane *lane)
{
    const struct rollout_record *rollout = &lane->rollout->stored;
    struct place place = {.under_way = lane_is_active(lane)};
    INDEX_FOREACH(const struct step, step, &lane->steps) {
        add_step(core, &place, step);
        /* A host that waits between two phases has not left its trial either. If the spec has
         * changed since, it waits for a place like any other, and must not fill that itself. */
        place.under_way |= !rollout->canary && !step_is_over(step) && step->stored.touched &&
                           step->trial.generation == rollout->generation;
    }
    place.under_way |= place.tried && lane->wants_slot;
    return place;
}

static void add_place(struct tally *tally, struct place place)
{
    tally->total.need_fix += place.needs_fix;
    tally->total.known += place.is_known;
    tally->tried += place.tried;
    tally->tried_before += place.tried_before;
    tally->kept += place.kept;
    tally->under_way += place.under_way;
    tally->taken += place.tried || place.under_way;
}

static struct tally count_places(const struct core *core, const struct rollout *rollout)
{
    struct tally tally = {0};
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        if (!waves_count_hosts(rollout)) {
            add_place(&tally, place_of_lane(core, lane));
            continue;
        }
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            struct place place = {0};
            add_step(core, &place, step);
            add_place(&tally, place);
        }
    }
    return tally;
}

struct wave_total waves_total(const struct core *core, const struct rollout *rollout)
{
    return count_places(core, rollout).total;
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
        struct tally tally = count_places(core, rollout);
        size_t limit = wave_limit(rollout, rollout->wave, tally.tried_before, tally.total);
        bool any_left = tally.taken < tally.total.need_fix;
        if (limit == SIZE_MAX || (tally.kept > 0 && tally.under_way == 0 && !any_left)) {
            rollout->in_last_wave = true;
        } else if (tally.tried < limit || tally.under_way > 0 || !any_left) {
            return limit > tally.taken ? limit - tally.taken : 0;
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
    size_t places = count_free_places(core, rollout);
    untried_review(core, rollout);
    if (json_object_size(rollout->untried) > 0)
        rollout->untried_limit = first_wave_size(rollout, waves_total(core, rollout));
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
    size_t generation = lane->rollout->stored.generation;
    INDEX_FOREACH(const struct step, step, &lane->steps) {
        bool has_begun = step->activity != ACTIVITY_IDLE ||
                         (step->stored.touched && !lane->rollout->stored.canary);
        if (has_verdict(step) || step_is_retried(step) ||
            (has_begun && !step_is_over(step) && !step_is_undoing(step) &&
             step->trial.generation == generation))
            return true;
    }
    return lane->has_place;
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
    INDEX_FOREACH(const struct step, step, &lane->steps) {
        if (step_reserves_place(step))
            return !lane_has_place(lane);
    }
    return false;
}
