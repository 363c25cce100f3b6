/* Finding checks that no host can be in sync with at once, such as two contents for one file. Their
 * fixes would take turns to undo each other. */
#ifndef CORE_PLAN_CLASH_H
#define CORE_PLAN_CLASH_H
#include "core/plan/planned_fleet.h"

struct clash_search *clash_search_new(const struct planned_fleet *fleet);

/* Do a slice of the search for the pairs that may clash, and return whether it has ended. In most
 * fleets there are none, and so no target need be visited. */
bool clash_search_pair_up(struct clash_search *search);
bool clash_search_has_pairs(const struct clash_search *search);

/* Take in each target of a walk. Returns how much work it was. */
size_t clash_search_visit(struct clash_search *search, const struct planned_target *target);

/* Add a sentence to `warnings` for each pair that clashes. Fails instead if one of the pair has a
 * key with FIELD_REFUSES_CLASH, unless the fleet has that clash already. */
int clash_search_conclude(struct clash_search *search, json_t *warnings, struct error *err);
void clash_search_free(struct clash_search *search);
#endif
