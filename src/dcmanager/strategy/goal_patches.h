/* The patch or release that a strategy names in its `extra`. A rollout brings a host in step with
 * the whole catalogue, so a strategy that would do more than it says is refused. */
#ifndef DCMANAGER_STRATEGY_GOAL_PATCHES_H
#define DCMANAGER_STRATEGY_GOAL_PATCHES_H
#include "core/core.h"

/* Whether the subcloud is behind on the named patch, or can take the named release. True if the
 * strategy names neither. */
bool dc_patches_concern(const struct subcloud *subcloud, const struct check *check, json_t *extra);

/* Refuse a goal that is not the catalogue's. The keys of `subclouds` are the chosen subclouds. */
int dc_patches_check(const struct fleet *fleet, const struct check *check, const json_t *extra,
                     const json_t *subclouds, struct error *err);
#endif
