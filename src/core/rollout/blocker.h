/* What keeps a step from its next fix. Nothing here changes anything. */
#ifndef CORE_ROLLOUT_BLOCKER_H
#define CORE_ROLLOUT_BLOCKER_H
#include "core/model/rollout.h"

/* The blocker of an idle step. Barriers and min_available are left to lane_rules.c. */
enum blocker step_blocker(const struct core *core, const struct step *step);

/* The blocker of a step that has a slot and is about to send a fix. */
enum blocker step_fix_blocker(const struct core *core, const struct step *step);

/* Whether such a step has no blocker, and its rollout is not paused. */
bool step_may_fix(const struct core *core, const struct step *step);

/* Whether a rollout that undoes this step's has a step on the same target. */
bool step_is_recalled(const struct core *core, const struct step *step);

/* Whether the step is recalled, or its rollout aborted. */
bool step_is_stopped(const struct core *core, const struct step *step);

/* A check that the step's checks need, that its rollout does not fix, and that is out of sync on
 * its target; or NULL. Enforcement waits for that. */
const char *step_unmet_need(const struct core *core, const struct step *step);

/* Whether the step changed its target, failed, and waits to be tried again. It has still proven
 * nothing, so it goes first, and what its own fixes may have caused does not defer it. */
bool step_is_retried(const struct step *step);

/* Whether the step's next task is a later phase of a check. */
bool step_is_between_phases(const struct step *step);

/* Whether the step is between phases and its host is offline. The last phase may be what took the
 * host down, so the step is not deferred, but takes a slot until the host is back or the step
 * fails. */
bool step_is_lost_between_phases(const struct core *core, const struct step *step);

/* The state of an idle step with this blocker: skipped, deferred or pending. */
enum step_state blocker_state(enum blocker blocker);

/* Whether something that the step has yet to fix is down, such as a stopped service. */
bool step_is_urgent(const struct core *core, const struct step *step);

/* The audit that defers the step as unknown, or NULL. */
const struct audit *step_unknown_audit(const struct core *core, const struct step *step);
#endif
