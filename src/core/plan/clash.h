/* Finding checks that no host can be in sync with at once, such as two contents for one file. Their
 * fixes would take turns to undo each other. */
#ifndef CORE_PLAN_CLASH_H
#define CORE_PLAN_CLASH_H
#include "core/model/fleet.h"

#define CLASHES_LISTED_MAX 20 /* Further clashes are left out. */

/* Look for clashes in the fleet as the records of plan_fleet_file() would leave it. Those are
 * borrowed only for this call. No change may be applied until the last clash_search_advance(). */
struct clash_search *clash_search_new(const struct fleet *fleet, const struct batch *planned);

/* Look at a slice of the fleet. Returns NULL until that was the last, and then a new array with a
 * sentence for each pair that clashes. */
json_t *clash_search_advance(struct clash_search *search);

void clash_search_free(struct clash_search *search); /* Accepts NULL. */
#endif
