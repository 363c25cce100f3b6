/* A new rollout takes over the deferred hosts of older ones with the same specs. An older one that
 * has nothing left then ends, so that a host that stays offline keeps only one rollout open. */
#ifndef CORE_DRAFT_TAKEOVER_H
#define CORE_DRAFT_TAKEOVER_H
#include "core/model/rollout.h"
#include "core/record/change.h"

/* Add the records that skip those steps of the older rollouts. Returns how many of these rollouts
 * will then have nothing left to do. */
size_t takeover_plan(const struct core *core, const struct rollout *draft, struct change *change);
#endif
