/* The plan that applies a fleet file. */
#ifndef CORE_PLAN_FLEET_H
#define CORE_PLAN_FLEET_H
#include "core/record/change.h"
#include "core/spec/fleet_file.h"

enum apply_option { APPLY_PRUNES = 1 << 0, APPLY_SHOWS_VALUES = 1 << 1 };

/* Apply a fleet file; a review (review.h) must follow. *report, which the caller owns on success,
 * is
 *   {"created": N, "changed": N, "deleted": N, "unchanged": N,
 *    "changes": [as history_change_new() makes them],
 *    "kept": [names of subclouds that pruning spared because they have joined hosts],
 *    "unpruned": [when pruning: the sections that the fleet has entries of, and the file lacks],
 *    "warnings": [sentences]}
 * with at most APPLY_LISTED_MAX in each list. */
int plan_fleet_file(const struct core *core, const struct fleet_file *file, unsigned options,
                    struct change *change, json_t **report, struct error *err);
#endif
