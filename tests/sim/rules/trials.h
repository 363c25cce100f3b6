/* The rules of gates and canaries. A host is on trial from the moment that a fix is sent to it,
 * until its step is stored as passed or failed. They go by the traffic and the store alone. */
#ifndef SIM_TRIALS_H
#define SIM_TRIALS_H
#include "core/link.h"
#include "rules/stored_step.h"

/* A fix is about to be sent for that step. */
void trials_note_fix(struct world *world, const struct stored_step *step);

void trials_note_result(struct world *world, const struct fix_result *result);

/* A step's record has just been stored. */
void trials_note_stored(struct world *world, const struct stored_step *step);

/* When the controller last heard of the end of a fix of that rollout, in that subcloud; or 0. */
int64_t trials_last_end_ms(const struct world *world, const struct stored_step *own);
#endif
