/* A step's hold on its target and on its slot. A step that is under way has its target to itself.
 * It has a slot, and so counts against the limits, only while it may disturb that target: not while
 * it soaks, nor while it waits to be undone. */
#ifndef CORE_ROLLOUT_STEP_SLOT_H
#define CORE_ROLLOUT_STEP_SLOT_H
#include "core/model/rollout.h"

/* Put an idle step under way, with no slot yet. */
void step_begin(struct core *core, struct step *step, enum activity activity);

void step_take_slot(struct step *step);
void step_free_slot(struct core *core, struct step *step); /* It need not have one. */

/* Make the step idle again, as its record has it. */
void step_release(struct core *core, struct step *step);
#endif
