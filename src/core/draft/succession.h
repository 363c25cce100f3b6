/* When a standing rollout's checks change, it is superseded, and another takes over. That must lift
 * no stop of a spec that is still the same, and must hide no host that is left out of service. */
#ifndef CORE_DRAFT_SUCCESSION_H
#define CORE_DRAFT_SUCCESSION_H
#include "core/model/rollout.h"
#include "core/record/change.h"

/* Plan the end of a standing rollout. That dismisses its failures, but for those that have left a
 * host drained: the new spec may find nothing to fix there, and would never run `after`. */
void succession_supersede(const struct core *core, const struct rollout *standing,
                          struct change *change);

/* Plan to dismiss those too, once later steps have put all their hosts back in service. */
void succession_dismiss_mended(const struct core *core, struct change *change);

/* Pause the draft of a standing rollout if the last one with the same specs was stopped. */
void succession_inherit_stop(const struct core *core, struct rollout *draft);

/* Whether a superseded rollout remembers a stop or a failure of specs that are still declared. */
bool succession_needs(const struct core *core, const struct rollout *rollout);
#endif
