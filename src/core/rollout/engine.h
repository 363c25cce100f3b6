/* The engine that drives rollouts. A rollout audits its targets, then works through those that need
 * a fix, each as soon as a slot is free, so that only real work costs time. This file runs the
 * lanes that are dirty, keeps each rollout's state, and commits in one write whatever the steps
 * propose. */
#ifndef CORE_ROLLOUT_ENGINE_H
#define CORE_ROLLOUT_ENGINE_H
#include "core/health/alarm_round.h"
#include "core/model/rollout.h"

void rollouts_init(struct core *core);

/* The rollout's record has changed, so look at all its steps and wait for their opening audits
 * again. */
void rollout_mark_dirty(struct core *core, struct rollout *rollout);

/* Say whether the rollout may still do something. Call it too when its record has changed. */
void rollouts_set_live(struct core *core, struct rollout *rollout, bool live);

/* Do a bounded slice of the work on the steps, lanes and rollouts that are marked. */
void rollouts_run(struct core *core);

/* Whether rollouts_run() has nothing left to do. */
bool rollouts_are_settled(const struct core *core);

/* Derive the state of each live rollout from its record and its steps, and report any change. */
void rollouts_update_states(struct core *core);

/* Add the rollouts that have failed to a round on the controller's own alarms. */
void rollouts_want_alarms(struct alarm_round *round);
#endif
