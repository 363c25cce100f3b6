/* Which alarms the present state calls for. */
#ifndef CORE_HEALTH_ALARM_CAUSES_H
#define CORE_HEALTH_ALARM_CAUSES_H
#include "core/health/alarm_round.h"

/* Raise and clear the alarms of the subcloud, its hosts and its checks. */
void alarms_assess_subcloud(struct core *core, struct subcloud *subcloud);

/* Add what ails the controller itself to a round on its own alarms. */
void alarms_want_for_controller(struct alarm_round *round);
#endif
