/* What a target was like before its step, by which an undo is confirmed. It is kept in the trial as
 * {checks: {NAME: {input, spec, facts, members, concealed}}, closed_gates: [NAME]}, where the first
 * three are hashes. Facts hold nothing of what is expected, so this outlives a change of the spec.
 */
#ifndef CORE_ROLLOUT_BASELINE_H
#define CORE_ROLLOUT_BASELINE_H
#include "core/model/rollout.h"

/* Have all of the step's checks audited, and say whether that has happened since it started. */
void baseline_request(struct core *core, const struct step *step, const struct target *target);
bool baseline_is_ready(const struct step *step, const struct target *target);

/* Take the baseline from the present facts. */
void baseline_take(struct step *step, const struct target *target);

/* Require new facts of all of the step's checks. Returns when they are due. */
int64_t baseline_require_fresh(struct core *core, const struct step *step,
                               const struct target *target);

/* An audit that does not show its facts from before, or NULL. *differs says that facts newer than
 * the step's ticket show others. */
struct audit *baseline_compare(const struct step *step, const struct target *target, bool *differs);

/* The names of the gates that were not open before the step either; may be NULL. */
const json_t *baseline_closed_gates(const struct step *step);
#endif
