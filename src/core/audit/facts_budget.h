/* How much of the controller's memory and database the facts of one agent may take. */
#ifndef CORE_AUDIT_FACTS_BUDGET_H
#define CORE_AUDIT_FACTS_BUDGET_H
#include "core/model/fleet.h"

/* Fails if the host's checks would together hold too much, with `value` in place of the audit's
 * present facts. */
int facts_budget_check(const struct audit *audit, const json_t *value, struct error *err);
#endif
