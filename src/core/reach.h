/* What a planned apply would do to the fleet's status, as far as stored facts can tell. */
#ifndef CORE_REACH_H
#define CORE_REACH_H
#include "core/fleet.h"
#include "core/record.h"

/* For the records of plan_apply(), which are borrowed only for this call. No change may be applied
 * until the last reach_advance(). */
struct reach *reach_new(const struct fleet *fleet, const struct batch *planned);

/* Look at a slice of the fleet. Returns NULL until that was the last, and then a new array of
 *   {"check", "subclouds": it would apply to,
 *    "out_of_sync": would go out of sync, "in_sync": are out of sync and would match,
 *    "unknown": have no facts to tell, "dropped": it would no longer apply to}
 * for each check that the apply would affect. */
json_t *reach_advance(struct reach *reach, struct instant now);

void reach_free(struct reach *reach);
#endif
