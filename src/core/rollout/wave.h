/* Waves. A wave has a limited number of places, for subclouds, or for hosts if the rollout has only
 * one subcloud. The next wave starts when every place is taken, every touched host has left its
 * trial, and at least one was kept. A deferred host takes no place. Canaries are a first wave.
 *
 * Nothing of this is stored but the wave of each step, from which the rest follows. */
#ifndef CORE_ROLLOUT_WAVE_H
#define CORE_ROLLOUT_WAVE_H
#include "core/model/rollout.h"

/* Keep the tallies true after a step or a lane has been looked at, or before it is removed. */
void wave_count_step(const struct core *core, struct step *step);
void wave_uncount_step(struct step *step);
void wave_count_lane(struct lane *lane);
void wave_uncount_lane(struct lane *lane);

/* The tally of what the waves count: as it is kept, and as a walk over all steps finds it. */
struct wave_tally waves_tally(const struct rollout *rollout);
struct wave_tally waves_recount(const struct core *core, const struct rollout *rollout);

/* How many of what the waves count have a step that is not skipped, and how many of those are known
 * to need it. */
struct wave_total {
    size_t need_fix, known;
};
struct wave_total waves_total(const struct core *core, const struct rollout *rollout);

/* How many must be done by the end of the wave that starts after `done` of the `total`. SIZE_MAX if
 * that is the last wave. */
size_t wave_limit(const struct rollout *rollout, size_t wave, size_t done, struct wave_total total);

/* Start the next wave if the present one has passed, or pause the rollout if it has kept nothing.
 * Returns how many places are free; SIZE_MAX in the last wave. */
size_t waves_review(struct core *core, struct rollout *rollout);

/* Whether the rollout has waves, and is still in the first. Any failure there pauses it. */
bool rollout_is_in_first_wave(const struct rollout *rollout);

/* Whether the last wave has started, and a host was kept. A standing rollout's spec is then proven.
 */
bool waves_prove_spec(const struct rollout *rollout);

/* Whether the lane has a place in this wave or an earlier one. */
bool lane_has_place(const struct lane *lane);

/* Whether the lane needs a place and has none. A slot that it holds for an undo, or from before the
 * spec changed, then starts no step. */
bool lane_lacks_place(const struct lane *lane);

/* Whether the step is not deferred, but not ready either. A wave keeps a place for it, so that the
 * order is the planned one. Canaries do not wait. */
bool step_reserves_place(const struct step *step);
bool lane_reserves_place(const struct lane *lane);
#endif
