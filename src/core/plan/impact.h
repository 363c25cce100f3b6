/* What a planned apply would do to the fleet's status, as far as stored facts can tell. */
#ifndef CORE_PLAN_IMPACT_H
#define CORE_PLAN_IMPACT_H
#include "core/model/fleet.h"

/* Begin a forecast for the records of plan_fleet_file(), which are borrowed only for this call. No
 * change may be applied until the last impact_advance(). */
struct impact *impact_new(const struct fleet *fleet, const struct batch *planned);

/* Look at a slice of the fleet. Returns NULL until that was the last, and then a new array of
 *   {"check", "subclouds": it would apply to,
 *    "out_of_sync": would go out of sync, "in_sync": are out of sync and would match,
 *    "unknown": have no facts to tell, "dropped": it would no longer apply to}
 * for each check that the apply would affect. */
json_t *impact_advance(struct impact *impact, struct instant now);

void impact_free(struct impact *impact);
#endif
