/* Sets up and connects all that a leader offers to the network: the API, the agent port, UDP
 * pulses, the controller's own probes, and the CAs that certify them. */
#ifndef CONTROLLER_FRONTEND_H
#define CONTROLLER_FRONTEND_H
#include "controller/daemon.h"
#include "core/core.h"

/* Borrows its arguments. Until it starts, it only keeps the actions that it is given. */
struct frontend *frontend_new(struct daemon *daemon, struct core *core);

/* Begin to serve, and log where. The core must be ready. */
int frontend_start(struct frontend *frontend, struct error *err);

/* Carry out an action that is addressed to an agent's link or to a polled subcloud. */
void frontend_act(struct frontend *frontend, struct action *action); /* May leave it empty. */

/* Read the UDP pulses that wait, before each run of the core. Accepts NULL. */
void frontend_read_pulses(struct frontend *frontend);

/* Call it after each run of the core. Accepts NULL. */
void frontend_follow_core(struct frontend *frontend);

/* Shut-down, in this order. Each accepts NULL. */
void frontend_stop(struct frontend *frontend);  /* Take no more work. */
void frontend_drain(struct frontend *frontend); /* Once the core has stopped: wait for threads. */
void frontend_free(struct frontend *frontend);  /* Once the core has answered every change. */
#endif
