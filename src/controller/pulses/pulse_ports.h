/* The UDP sockets for pulses: one for each address that a group names and, while there is any, one
 * at the agent port, which is where a NAT can forward to. Nothing is ever sent from them.
 * Where a network lists an address for each controller, only our own counts. */
#ifndef CONTROLLER_PULSES_PULSE_PORTS_H
#define CONTROLLER_PULSES_PULSE_PORTS_H
#include <event2/event.h>

#include "controller/pulses/pulse_keys.h"
#include "controller/setup/addresses.h"

/* All is borrowed. */
struct pulse_ports_config {
    struct event_base *loop;
    struct core *core;
    const struct addresses *advertised;
    struct pulse_keys *keys;
    struct controller_stats *stats;
};

/* `agent_fd` is the agent port's listening socket, of which only the address is taken. */
struct pulse_ports *pulse_ports_new(const struct pulse_ports_config *config, int agent_fd,
                                    struct error *err);
void pulse_ports_free(struct pulse_ports *ports); /* Accepts NULL. */

/* A new reference to an agent's settings, with one address for each network. */
json_t *pulse_ports_resolve_settings(const struct pulse_ports *ports, json_t *settings);

/* Follow the groups, and read a bounded number of datagrams. Call it before each run of the core:
 * a datagram that arrives only wakes the loop. */
void pulse_ports_serve(struct pulse_ports *ports);
#endif
