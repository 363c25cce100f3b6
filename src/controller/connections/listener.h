/* Accepts connections on the agent port, as far as there is room. A reconnecting fleet waits in the
 * kernel's backlog, where it costs nothing, and is let in as fast as handshakes finish. */
#ifndef CONTROLLER_CONNECTIONS_LISTENER_H
#define CONTROLLER_CONNECTIONS_LISTENER_H
#include "controller/connections/connection.h"

/* Takes over the listening socket, and borrows `connections`. `connections_max` is what the
 * open-file limit leaves for agents. */
struct agent_listener *agent_listener_new(struct event_base *loop, int fd,
                                          struct connections *connections, size_t connections_max);
void agent_listener_free(struct agent_listener *listener); /* Accepts NULL. */
#endif
