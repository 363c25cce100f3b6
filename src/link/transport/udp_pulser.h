/* An agent's UDP pulses: one a period on each named network. They go on while the link is down,
 * since it may run over the very network that has failed. */
#ifndef LINK_TRANSPORT_UDP_PULSER_H
#define LINK_TRANSPORT_UDP_PULSER_H
#include "link/transport/dial.h"
#include "link/wire/datagram.h"

/* Well above the networks that a group may have, for the sake of later controllers. Further ones
 * get no pulses. */
#define UDP_PULSER_NETWORKS_MAX 16

/* `complain` gets a line for the log, at most once for each network and configuration. */
struct udp_pulser *udp_pulser_new(struct dialer *dialer,
                                  void (*complain)(void *context, const char *text), void *context);
void udp_pulser_free(struct udp_pulser *pulser); /* Accepts NULL. */

/* Take up a new connection's key. */
void udp_pulser_set_key(struct udp_pulser *pulser, const struct datagram_key *key);

/* `networks` maps names to addresses; with NULL the pulser rests. A pulse is due at once. */
void udp_pulser_configure(struct udp_pulser *pulser, json_t *networks, int64_t period_ms);
#endif
