/* An operator may roll out by hand a spec that is also enforced. Such a rollout is a rival of the
 * standing one, and has the last word: what it has stopped, enforcement must not carry on. */
#ifndef CORE_ROLLOUT_RIVAL_H
#define CORE_ROLLOUT_RIVAL_H
#include "core/model/rollout.h"

/* The operator's rollout that holds the whole standing rollout back, or NULL. That is one which
 * was undone; and, while the spec is unproven, one that is at work, paused, aborted or failed. */
const struct rollout *rollout_rival(const struct core *core, const struct rollout *standing);

/* The operator's rollout that has this step's target in hand, or failed there, or was undone there;
 * else NULL. */
const struct rollout *step_rival(const struct core *core, const struct step *step);

/* The superseded standing rollout in which the same spec failed on this step's target, if no
 * operator has retried it since; else NULL. */
const struct rollout *step_former_failure(const struct core *core, const struct step *step);
#endif
