/* What a controller offers to the network: the API and the agent link. */
#ifndef CONTROLLER_FRONTEND_H
#define CONTROLLER_FRONTEND_H
#include "controller/daemon.h"
#include "core/core.h"

/* Borrows its arguments. Until it starts, it only keeps the actions that it is given. */
struct services *services_new(struct daemon *daemon, struct core *core);

/* Begin to serve, and log where. The core must be ready. */
int services_start(struct services *services, struct error *err);

/* Carry out an action that is addressed to a link. */
void services_act(struct services *services, const struct action *action);

/* Read the UDP pulses that wait, before each run of the core. Accepts NULL. */
void services_read_pulses(struct services *services);

/* Call it after each run of the core. Accepts NULL. */
void services_follow_core(struct services *services);

/* Shut-down, in this order. Each accepts NULL. */
void services_stop(struct services *services);  /* Take no more work. */
void services_drain(struct services *services); /* Once the core has stopped: finish their own. */
void services_free(struct services *services);  /* Once the core has answered every change. */
#endif
