/* What a step must see in sync before it lets the next one start: the rollout's gates, and its
 * own checks together. A gate is open to a target when the target's own audit of that check is
 * in sync, or, if it has none, all those in its subcloud. */
#ifndef CORE_ROLLOUT_GATE_H
#define CORE_ROLLOUT_GATE_H
#include "core/model/rollout.h"

/* The state of a rollout's gates for one target. Both members are NULL if all are open. */
struct gates {
    const struct audit *closed; /* The first audit that is not in sync. */
    const char *missing;        /* A gate that has no audit in the subcloud any more. */
};

/* `excused` lists gates that need not be open; it may be NULL. */
struct gates gates_look(const struct rollout *rollout, const struct target *target,
                        const json_t *excused);

/* Whether a gate of the target is decided by audits that are not its own. */
bool gates_are_elsewhere(const struct rollout *rollout, const struct target *target);

/* A new list of the gates whose last verdict was not in sync; NULL if there is none. */
json_t *gates_not_known_open(const struct rollout *rollout, const struct target *target);

/* One fix may spoil another's work, so after a step's last task all its checks must be in sync
 * together. Returns an audit that is out of sync, else one that is unknown, else NULL. */
struct audit *step_unconfirmed_check(const struct step *step, const struct target *target);

/* Visit the audits of all of the step's checks and gates. Returns a gate that has none, or NULL. */
typedef void gate_visitor(void *context, struct audit *audit);
const char *step_visit_evidence(const struct step *step, const struct target *target,
                                gate_visitor *visit, void *context);

/* Require of the step's own checks evidence from after the step's last fix. Returns when it is
 * due. */
int64_t step_require_fresh_checks(struct core *core, const struct step *step,
                                  const struct target *target);

/* From now on only new evidence opens the target's gates. */
void gates_require_fresh(struct core *core, const struct rollout *rollout,
                         const struct target *target);

/* Ask for an audit of each closed gate that has none pending. */
void gates_audit_closed(struct core *core, const struct rollout *rollout,
                        const struct target *target);
#endif
