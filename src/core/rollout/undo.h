/* Putting a target back as it was:
 *
 *   before -> undo -> audits -> after -> gates
 *
 * The same course serves a step whose own trial has ended, and a step of a rollout that undoes
 * another. Each part is left out if it is not owed, and the trial says which are. If the agent has
 * undone the step by itself, it has also run `after`, and only the audits and gates remain. */
#ifndef CORE_ROLLOUT_UNDO_H
#define CORE_ROLLOUT_UNDO_H
#include "core/model/rollout.h"

/* Start a step of a rollout that undoes another: it takes over the other step's trial. */
void undo_adopt_trial(struct core *core, struct step *step);

/* Do what can be done now, for any activity of a step that is undoing. */
void undo_advance(struct core *core, struct step *step, const struct target *target);

/* Whether the step has a fix to run, and lacks only a slot for it. */
bool undo_wants_slot(const struct core *core, const struct step *step);

/* The step's fix was never started. Decide afresh in `wait_ms`. */
void undo_put_off(struct core *core, struct step *step, int64_t wait_ms);

/* The step's fix has run, with this result. */
void undo_follow_result(struct core *core, struct step *step, const struct fix_result *result);
#endif
