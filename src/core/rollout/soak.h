/* The end of a trial. A host that has passed its gates soaks: it holds no slot, and its checks and
 * gates are audited throughout, and afresh at the end. Then its agent is told to keep the step,
 * and the step is complete only on the agent's word that it has. */
#ifndef CORE_ROLLOUT_SOAK_H
#define CORE_ROLLOUT_SOAK_H
#include "core/model/rollout.h"

/* The step has passed its gates. Soak, keep or complete it, as its rollout asks. */
void soak_begin(struct core *core, struct step *step, const struct target *target);

/* Take up a soak that was under way when the controller last stopped. */
void soak_resume(struct core *core, struct step *step);

/* For ACTIVITY_SOAKING and ACTIVITY_KEEPING. */
void soak_advance(struct core *core, struct step *step, const struct target *target);
void keep_advance(struct core *core, struct step *step, const struct target *target);
#endif
