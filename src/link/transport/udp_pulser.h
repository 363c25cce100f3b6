/* An agent's UDP pulses: one a period on each named network. They go on while the link is down,
 * since it may run over the very network that has failed. */
#ifndef LINK_TRANSPORT_UDP_PULSER_H
#define LINK_TRANSPORT_UDP_PULSER_H
#include "link/transport/dial.h"
#include "link/wire/datagram.h"

#define BEACON_NETWORKS_MAX 16

/* `complain` gets a line for the log, at most once for each network and configuration. */
struct beacon *beacon_new(struct dialer *dialer, void (*complain)(void *context, const char *text),
                          void *context);
void beacon_free(struct beacon *beacon); /* Accepts NULL. */

/* Take up a new connection's key. */
void beacon_set_key(struct beacon *beacon, const struct datagram_key *key);

/* `networks` maps names to addresses; with NULL the beacon rests. A pulse is due at once. */
void beacon_configure(struct beacon *beacon, json_t *networks, int64_t period_ms);
#endif
