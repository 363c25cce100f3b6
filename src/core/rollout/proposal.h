/* A step or a rollout never changes its stored state itself. It proposes a new record and stands
 * still until engine.c has had that committed. */
#ifndef CORE_ROLLOUT_PROPOSAL_H
#define CORE_ROLLOUT_PROPOSAL_H
#include "core/model/rollout.h"

/* Propose to pause the rollout, for this reason. An earlier reason that is still waiting stays. */
void rollout_propose_pause(struct core *core, struct rollout *rollout, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Propose a pause for a step whose blocker is BLOCKER_SPEC_CHANGED. */
void step_pause_for_change(struct core *core, const struct step *step);

/* Propose the step's next record. Takes over `record`. */
void step_propose(struct core *core, struct step *step, json_t *record);
#endif
