/* Which alarms the present state calls for. */
#ifndef CORE_HEALTH_ALARM_CAUSES_H
#define CORE_HEALTH_ALARM_CAUSES_H
#include "core/health/alarm_round.h"

/* Raise and clear the alarms of one owner. A finding that is left with none is freed. */
void alarms_assess_subcloud(struct core *core, struct subcloud *subcloud);
void alarms_assess_host(struct core *core, struct host *host);
void alarms_assess_finding(struct core *core, struct finding *finding);

/* Add what ails the controller itself to a round on its own alarms. */
void alarms_want_for_controller(struct alarm_round *round);
#endif
