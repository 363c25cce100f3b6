/* How much of the controller's memory and database the facts of one agent may take. */
#ifndef CORE_AUDIT_FACTS_BUDGET_H
#define CORE_AUDIT_FACTS_BUDGET_H
#include "core/model/fleet.h"

/* Count `value` in place of the audit's present facts, which the caller then replaces. Fails, and
 * changes nothing, if the host's checks would together hold too much. */
int facts_budget_charge(struct audit *audit, const json_t *value, struct error *err);
#endif
