/* The order in which a rollout takes its subclouds, or its hosts if it has only one subcloud.
 *
 * Those that `first` selects come first. With waves, the rest are drawn from each group in turn, by
 * a hash of their names: so a wave is a fair sample, and a change that is tried again meets the
 * same hosts and spares the others. Without waves they go by name. */
#ifndef CORE_DRAFT_TURNS_H
#define CORE_DRAFT_TURNS_H
#include "core/model/rollout.h"

/* Give each step of a draft its rank. */
void turns_assign(const struct core *core, struct rollout *rollout);

/* Whether `first` selects any target that needs the fix. */
bool turns_have_first(const struct core *core, const struct rollout *rollout);

/* The rank for a target that joins a standing rollout later: after all others, unless `first`
 * selects it. */
int64_t turn_of_latecomer(const struct rollout *rollout, const struct target *target);
#endif
