/* A rollout pins the specs that it started with, by their hashes, and pauses if they change. So
 * it never rolls out what its operator has not seen. */
#ifndef CORE_ROLLOUT_PIN_H
#define CORE_ROLLOUT_PIN_H
#include "core/model/rollout.h"

/* Put into a rollout's record the pins of its checks and gates as they are now. Fails if one of
 * them is gone, or a check cannot be fixed in the way that the record asks. A standing
 * rollout follows its gates as they change, so those are not pinned. */
int rollout_pin(const struct fleet *fleet, json_t *record, struct error *err);

/* The same for a rollout that is under way. It also fails if the number of phases has changed. */
int rollout_pin_again(const struct core *core, const struct rollout *rollout, json_t *record,
                      struct error *err);

/* Fails if the checks have changed so that the rollout can be neither resumed nor retried. */
int rollout_check_resumable(const struct core *core, const struct rollout *rollout,
                            struct error *err);

/* The first check or gate that is no longer as it was pinned, or NULL. */
const char *rollout_changed_check(const struct core *core, const struct rollout *rollout);

/* Whether any check that it fixes is still as it was pinned. */
bool rollout_has_a_present_spec(const struct core *core, const struct rollout *rollout);

/* A hash of the secrets that a check names, and of its variables' values in the fleet and in
 * groups; or 0 if it has none. A change of those is a change of the check. A subcloud's or a host's
 * own variables are like its labels, and show only in step_pin(). */
uint64_t values_pin(const struct fleet *fleet, const struct check_spec *spec);

/* The hash of the rollout's specs as they are expanded for this target. */
struct phrase step_pin(const struct rollout *rollout, const struct target *target);

/* The same for a step. It costs nothing if it has been remembered since the last change of a spec.
 */
struct phrase step_present_pin(const struct core *core, const struct step *step,
                               const struct target *target);
void step_remember_pin(const struct core *core, struct step *step, const struct target *target);

/* Whether a variable can make its checks mean different things on different targets. */
bool rollout_varies_by_target(const struct core *core, const struct rollout *rollout);

/* Whether both rollouts have pinned the same spec of this check. */
bool rollouts_share_pin(const struct rollout *a, const struct rollout *b, const char *check);

/* Whether they have pinned the same spec of every check that both fix. */
bool rollouts_agree(const struct rollout *a, const struct rollout *b);

/* Whether `rollout` fixes every check of `other`, with the same spec. */
bool rollout_has_specs_of(const struct rollout *rollout, const struct rollout *other);

struct phrase pin_text(uint64_t pin); /* As hashes are stored. */
#endif
