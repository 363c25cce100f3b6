/* The work that one agent causes is paid for from a budget, so that it cannot take the
 * controller from the others. */
#ifndef CORE_HEALTH_LINK_BUDGET_H
#define CORE_HEALTH_LINK_BUDGET_H
#include "core/model/fleet.h"
#include "core/record/message.h"

/* Returns by how long the host is now over its budget. */
int64_t link_charge_ms(struct core *core, struct host *host, const struct link_traffic *traffic);

/* The agent has caused a probe of this audit. */
void link_charge_probe(struct core *core, const struct audit *audit);
#endif
