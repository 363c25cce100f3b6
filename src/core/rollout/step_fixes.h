/* A step's way through its fixes. For each task in turn: CHECKING, COMMITTING, FIXING, CONFIRMING.
 * The `before` hook comes ahead of the first fix that is needed. The reboot and the `after` hook go
 * READYING, COMMITTING, FIXING.
 *
 * Once anything has run, the step never goes back to waiting, but at the barrier between phases.
 * That would let the same change go on to the next host, unproven. */
#ifndef CORE_ROLLOUT_STEP_FIXES_H
#define CORE_ROLLOUT_STEP_FIXES_H
#include "core/model/rollout.h"

/* Turn to the task at `position`, or to the next that the target has. */
void step_begin_task(struct core *core, struct step *step, const struct target *target);

/* One for each activity. */
void step_decide_on_fix(struct core *core, struct step *step, const struct target *target);
void step_get_ready(struct core *core, struct step *step, const struct target *target);
void step_send_committed(struct core *core, struct step *step, const struct target *target);
void step_await_fix(struct core *core, struct step *step, const struct target *target);
void step_confirm_fix(struct core *core, struct step *step, const struct target *target);

/* The fix was never started. Decide afresh in `wait_ms`. */
void step_put_off_fix(struct core *core, struct step *step, int64_t wait_ms);

/* The fix has run, with this result. */
void step_follow_result(struct core *core, struct step *step, const struct target *target,
                        const struct fix_result *result);
#endif
