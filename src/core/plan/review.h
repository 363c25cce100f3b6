/* The review of a planned fleet file: all that can be judged only by going through the hosts. It
 * runs a slice at a time, between plan_fleet_file() and the commit. */
#ifndef CORE_PLAN_REVIEW_H
#define CORE_PLAN_REVIEW_H
#include "core/model/fleet.h"

/* Until the review has ended, `records` must stay as they are and no change may be applied.
 * If it `foresees`, it also works out what would happen to each check's status. */
struct review *review_new(const struct fleet *fleet, const struct batch *records, bool foresees);

/* Returns PLAN_UNFINISHED until it has seen the whole fleet. It then refuses a clash (clash.h) or
 * an undefined variable (var_use.h); or it adds to the report's `warnings`, and gives it `lacking`
 * and, if it foresees, `reach` (impact.h). */
int review_advance(struct review *review, struct instant now, json_t *report, struct error *err);
void review_free(struct review *review);
#endif
