/* A short connection beside the link, which proves that the controller can still be reached from
 * scratch. The link itself proves nothing of the kind: it outlives a change that breaks DNS, or a
 * firewall rule that stops only new connections. */
#ifndef LINK_CONVERSATION_SIDE_CONNECTION_H
#define LINK_CONVERSATION_SIDE_CONNECTION_H
#include "link/conversation/session_config.h"

/* Try each of `addresses` once. `ended` comes from the loop, with NULL if a controller has accepted
 * the agent's key, and must free the connection. `config` is borrowed. */
struct side_connection *side_connection_new(const struct session_config *config, json_t *addresses,
                                            void (*ended)(void *context, const struct error *why),
                                            void *context);
void side_connection_free(struct side_connection *side); /* Accepts NULL. */
#endif
