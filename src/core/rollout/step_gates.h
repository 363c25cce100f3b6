/* A step's way from its last fix to its soak: the reboot, the audits of all its checks together,
 * the `after` hook, and the gates. The gates are also passed after each phase. */
#ifndef CORE_ROLLOUT_STEP_GATES_H
#define CORE_ROLLOUT_STEP_GATES_H
#include "core/model/rollout.h"

/* Every task has had its turn. Reboot if a fix has called for that, and go on to the gates. */
void step_finish_fixes(struct core *core, struct step *step, const struct target *target);

/* Wait for the gates, by new evidence: ACTIVITY_GATING. */
void step_enter_gates(struct core *core, struct step *step, const struct target *target);

/* For ACTIVITY_GATING. */
void step_pass_gates(struct core *core, struct step *step, const struct target *target);
#endif
