/* What keeps a step from its next fix. Nothing here changes anything. */
#ifndef CORE_ROLLOUT_BLOCKER_H
#define CORE_ROLLOUT_BLOCKER_H
#include "core/model/rollout.h"

/* For an idle step, barriers apart. */
enum blocker step_blocker(const struct core *core, const struct step *step);

/* For one that holds a slot and is about to send a fix. The second also minds a pause. */
enum blocker step_fix_blocker(const struct core *core, const struct step *step);
bool step_may_fix(const struct core *core, const struct step *step);

/* It changed its host, failed, and waits to be tried again. It has still proven nothing, so it goes
 * first, and what its own fixes may have caused does not defer it. */
bool step_is_retried(const struct step *step);

bool step_is_between_phases(const struct step *step);

/* Its last phase may be what took the host offline. So it is not deferred, but takes a slot until
 * the host is back or the step fails. */
bool step_is_lost_between_phases(const struct core *core, const struct step *step);

enum step_state blocker_state(enum blocker blocker);
bool step_is_urgent(const struct core *core, const struct step *step);

/* The audit that defers the step as unknown, or NULL. */
const struct audit *step_unknown_audit(const struct core *core, const struct step *step);
#endif
