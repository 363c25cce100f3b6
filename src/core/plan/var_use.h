/* Whether the variables and secrets that a planned fleet names are defined. One that is defined
 * nowhere is a mistake. One that only some hosts lack makes those unknown, and they are counted. */
#ifndef CORE_PLAN_VAR_USE_H
#define CORE_PLAN_VAR_USE_H
#include "core/plan/planned_fleet.h"

/* Returns NULL if all that the records bear on names only what the whole fleet has. */
struct var_use *var_use_new(const struct planned_fleet *fleet);

/* Take in each target of a walk. Returns how much work it was. */
size_t var_use_visit(struct var_use *use, const struct planned_target *target);

/* Refuse a name that is defined nowhere. Otherwise add {check, variable, hosts} to the report's
 * `lacking`, and a sentence to its `warnings`, for each variable that some hosts lack. */
int var_use_conclude(struct var_use *use, json_t *report, struct error *err);
void var_use_free(struct var_use *use); /* Accepts NULL. */
#endif
