/* How a step waits: for audits, which it asks for again and again, and for its deadlines. */
#ifndef CORE_ROLLOUT_STEP_WAIT_H
#define CORE_ROLLOUT_STEP_WAIT_H
#include "core/model/rollout.h"

#define UNFIXED_WAIT_MS MINUTE_MS /* The deadline of a step with no fix under way. */

/* A step that waits for a closed gate, or for a verdict on its next check, audits that again. The
 * pause doubles between these bounds: a short wait ends promptly, and a long one costs little. */
#define REAUDIT_FIRST_MS 100
#define REAUDIT_MAX_MS (2 * SECOND_MS)

/* Have step_take_retry_turn() say yes in `wait_ms`, and from then on after growing pauses. */
void step_retry_after(const struct core *core, struct step *step, int64_t wait_ms);
bool step_take_retry_turn(const struct core *core, struct step *step);

/* Ask for an audit, unless one is pending or `audit` is NULL. */
void reaudit(struct core *core, struct audit *audit);

/* Wait for an audit that is asked for from now on, and for as long as it may take. */
void step_await_audit(struct core *core, struct step *step, struct audit *audit,
                      enum activity activity);

/* Whether the deadline has passed. Time during which the controller was away or stood still is not
 * counted against the target. */
bool deadline_has_passed(const struct core *core, const struct target *target, int64_t deadline_ms);

/* The deadline for the audits and gates after a fix, and the name of the setting that gives it. */
int64_t step_confirm_deadline_ms(const struct step *step);
const char *step_confirm_setting(const struct step *step);
#endif
