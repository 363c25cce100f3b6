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

/* The same, a slice at a time, for a file of any size. fleet_plan_advance() returns PLAN_UNFINISHED
 * until the plan has ended, and only then writes to `change`. The file must last until then, and no
 * change may be applied. */
struct fleet_plan *fleet_plan_new(const struct core *core, const struct fleet_file *file,
                                  unsigned options);
int fleet_plan_advance(struct fleet_plan *p, struct change *change, json_t **report,
                       struct error *err);
void fleet_plan_free(struct fleet_plan *p);
#endif
