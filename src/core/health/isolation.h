/* When most of the fleet falls silent at once, the fault is likelier the controller's own network.
 * One alarm then covers those subclouds, and no host is acted on, for a limited time. */
#ifndef CORE_HEALTH_ISOLATION_H
#define CORE_HEALTH_ISOLATION_H
#include "core/model/fleet.h"

#define ISOLATION_SUBCLOUDS_MIN 10        /* Fewer may well be an outage of their own. */
#define ISOLATION_MAX_MS (15 * MINUTE_MS) /* Then each silent subcloud gets its own alarm. */

/* Take in a subcloud's latest state. Returns the awake time at which to call again, or NEVER. */
int64_t isolation_note(struct core *core, struct subcloud *subcloud, bool watched, bool quiet);

/* The subcloud is being deleted. */
void isolation_leave(struct core *core, struct subcloud *subcloud);

/* Begin or end the isolation. Call it when every subcloud has been noted. */
void isolation_assess(struct core *core);

/* Carry on with an isolation that covered this subcloud in an earlier run. */
void isolation_restore(struct core *core, struct subcloud *subcloud);
#endif
