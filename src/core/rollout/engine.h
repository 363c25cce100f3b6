/* Rule 4: only real work costs time. A rollout audits its targets, then slides a window over
 * those that need a fix, advanced by events. This file runs the lanes that are dirty, keeps each
 * rollout's state, and commits in one write whatever the steps propose. */
#ifndef CORE_ROLLOUT_ENGINE_H
#define CORE_ROLLOUT_ENGINE_H
#include "core/health/alarm_round.h"
#include "core/model/rollout.h"

void rollouts_init(struct core *core);

/* The rollout's record has changed, so its opening begins again. */
void rollout_mark_dirty(struct core *core, struct rollout *rollout);

/* Advance a bounded number of the lanes that are dirty. */
void rollouts_run(struct core *core);
bool rollouts_are_settled(const struct core *core);
void rollouts_update_states(struct core *core);

/* Add the rollouts that have failed to a round on the controller's own alarms. */
void rollouts_want_alarms(struct alarm_round *round);
#endif
