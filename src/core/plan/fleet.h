/* The plan that applies a fleet file. */
#ifndef CORE_PLAN_FLEET_H
#define CORE_PLAN_FLEET_H
#include "core/record/change.h"
#include "core/spec/fleet_file.h"

/* Apply a fleet file. *report, which the caller owns on success, is
 *   {"created": N, "changed": N, "deleted": N, "unchanged": N,
 *    "changes": [{"section", "name", "action": "create"|"change"|"delete", "keys": [changed]}],
 *    "kept": [names of subclouds that pruning spared because they have joined hosts]}
 * with at most APPLY_LISTED_MAX in each list. */
int plan_fleet_file(const struct core *core, const struct fleet_file *file, bool prune,
                    struct change *change, json_t **report, struct error *err);
#endif
