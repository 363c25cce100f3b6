/* A step's target: a host, or a polled subcloud as a whole. This file hides how the two differ. */
#ifndef CORE_ROLLOUT_TARGET_H
#define CORE_ROLLOUT_TARGET_H
#include "core/model/rollout.h"

/* NULL if the target has been deleted, or is a subcloud that is no longer polled. */
struct target *step_target(const struct core *core, const struct step *step);

/* Keep `target->step` true as the step takes a slot and gives it up. */
void step_occupy_target(struct core *core, struct step *step);
void step_vacate_target(struct core *core, const struct step *step);

/* Set `step` of a new target, which a step that was loaded or has outlived its namesake may name.
 */
void target_find_step(const struct core *core, struct target *target);

/* Whether its agent is connected, or its API answers. */
bool target_is_in_touch(const struct target *target);

/* These three hold only for hosts. */
bool target_is_locked(const struct target *target);
bool target_is_read_only(const struct target *target);
bool target_has_duplicate(const struct target *target); /* Two agents use its identity. */

/* NULL if the target does not have the task's check, or that has no fix there. */
struct audit *task_audit(const struct target *target, const struct task *task);

/* Whether the target has any of the rollout's checks. */
bool rollout_concerns(const struct rollout *rollout, const struct target *target);

/* The step that waits for this fix to end on the target, or NULL. */
struct step *target_fixing_step(const struct target *target, const char *fix_id);
#endif
