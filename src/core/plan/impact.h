/* What a planned apply would do to the fleet's status, as far as stored facts can tell. This,
 * clash.h and var_use.h are the parts of a review (review.h). */
#ifndef CORE_PLAN_IMPACT_H
#define CORE_PLAN_IMPACT_H
#include "core/plan/planned_fleet.h"

struct impact *impact_new(const struct planned_fleet *fleet);

/* Take in each target of a walk. Returns how much work it was. */
size_t impact_visit(struct impact *impact, const struct planned_target *target, struct instant now);

/* A new array of
 *   {"check", "subclouds": it would apply to,
 *    "out_of_sync": would go out of sync, "in_sync": are out of sync and would match,
 *    "unknown": have no facts to tell, "dropped": it would no longer apply to,
 *    "cannot_apply": the hosts for which it could not be expanded, and "why" for the first}
 * for each check that the apply would affect. */
json_t *impact_summarise(const struct impact *impact);
void impact_free(struct impact *impact); /* Accepts NULL. */
#endif
