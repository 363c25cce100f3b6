/* A step's target: a host, or a polled subcloud as a whole. This file hides how the two differ. */
#ifndef CORE_ROLLOUT_TARGET_H
#define CORE_ROLLOUT_TARGET_H
#include "core/model/rollout.h"

/* The step's target; NULL if it has been deleted, or is a subcloud that is no longer polled. */
struct target *step_target(const struct core *core, const struct step *step);

/* The same for a target that need have no step; see target_key(). */
struct target *target_by_key(const struct core *core, const char *subcloud, const char *key);

/* Keep `target->step` true as the step takes its target in hand and lets it go. */
void step_occupy_target(struct core *core, struct step *step);
void step_vacate_target(struct core *core, struct step *step);

/* Mark the first step that waits for each target that is free. Call it after each round of grants:
 * if that step does not take the target, the next gets its chance. */
void targets_offer_freed(struct core *core);

/* Whether another step has the target in hand. */
bool target_is_taken(const struct target *target, const struct step *step);

/* Set `target->step` from the live rollouts. Even a new target may have a step: one that was
 * loaded, or that has outlived a deleted target of the same name. */
void target_find_step(const struct core *core, struct target *target);

/* Whether the target's agent is connected, or its API answers. */
bool target_is_in_touch(const struct target *target);

/* These four are always false for a subcloud as a whole. */
bool target_is_locked(const struct target *target);
bool target_is_read_only(const struct target *target);
bool target_has_duplicate(const struct target *target); /* Two agents use its identity. */
bool target_can_undo(const struct target *target); /* Its agent is connected, and new enough. */

/* Why not even an undo or an `after` hook may be sent to the target now, or NULL. */
const char *target_why_no_fixes(const struct target *target);
bool target_takes_fixes(const struct target *target);

/* The target's audit of the task's check; NULL if there is none, or the check has no fix there. */
struct audit *task_audit(const struct target *target, const struct task *task);

/* Whether the target has any of the rollout's checks. */
bool rollout_concerns(const struct rollout *rollout, const struct target *target);

/* The step that waits for this fix to end on the target, or NULL. */
struct step *target_fixing_step(const struct target *target, const char *fix_id);
#endif
