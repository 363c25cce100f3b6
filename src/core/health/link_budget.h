/* The work that one agent causes is paid for from a budget, so that it cannot take the
 * controller from the others. */
#ifndef CORE_HEALTH_LINK_BUDGET_H
#define CORE_HEALTH_LINK_BUDGET_H
#include "core/model/fleet.h"
#include "core/record/message.h"

/* Charge traffic to the host. Returns how long the budget needs to catch up; 0 if it is not
 * exceeded. */
int64_t link_charge_ms(struct core *core, struct host *host, const struct link_traffic *traffic);

/* Charge the host for a probe of this audit that its agent has caused. */
void link_charge_probe(struct core *core, const struct audit *audit);
#endif
