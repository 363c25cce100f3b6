/* Whether hosts and subclouds are alive is a function of present evidence. Whatever happens only
 * marks a host, a subcloud or a finding as dirty (model/dirty.h), and health_run() then assesses
 * that anew. No event sets or clears a state, so none can be lost. */
#ifndef CORE_HEALTH_HEALTH_H
#define CORE_HEALTH_HEALTH_H
#include "core/model/fleet.h"

/* Call these as a subcloud or a host enters the fleet, and as it leaves. */
void health_init(struct core *core, struct subcloud *subcloud);
void health_fini(struct core *core, struct subcloud *subcloud);
void health_init_host(struct core *core, struct host *host);
void health_fini_host(struct core *core, struct host *host);

/* Follow the group's heartbeat settings, and tell the agent. */
void health_configure_host(struct core *core, struct host *host);

/* Do a slice of the work on what is dirty. */
void health_run(struct core *core);

/* Whether nothing is dirty. */
bool health_is_settled(const struct core *core);
#endif
