/* The listening sockets. They stay bound for the life of the process, while a standby and each term
 * of leadership serve on copies of them. Whoever connects in between waits. */
#ifndef CONTROLLER_SETUP_PORTS_H
#define CONTROLLER_SETUP_PORTS_H
#include <event2/event.h>

#include "controller/setup/addresses.h"
#include "controller/setup/options.h"

struct port {
    const char *listen; /* The address as the options give it. */
    int fd;             /* -1 if it is not wanted. */
};

struct ports {
    struct port api, agents, dcmanager;
    struct addresses advertised; /* For agents. */
    struct addresses api_names;  /* What a client might call a port that is not on loopback. */
    struct event *refuse_agents;
};

struct ports *ports_bind(const struct options *options, struct event_base *loop, struct error *err);
void ports_free(struct ports *ports); /* Accepts NULL. */

/* A duplicate of the port's socket, which the caller closes. */
int port_copy(const struct port *port, struct error *err);

/* Whether to hang up on each agent at once, so that it tries the next controller. */
void ports_turn_agents_away(struct ports *ports, bool away);
#endif
