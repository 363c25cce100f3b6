/* The floor: what libevent, OpenSSL and the kernel cost for the traffic of a fleet, with no
 * controller on top. The server stands for musterd and the client for its agents. Both run on
 * loopback until they are killed, and exit with a message at any failure. */
#ifndef FLOOR_FLOOR_H
#define FLOOR_FLOOR_H
#include <netinet/in.h>
#include <stddef.h>

/* Prints a line when it reaches each of these:
 *   listening PORT
 *   connected PULSES   all `count` clients have shaken hands and pulsed
 *   answered PULSES    all have replied to the request that SIGUSR1 sends them
 *   counted PULSES     in answer to SIGUSR2
 * PULSES is how many have come so far. */
void server_run(struct sockaddr_in address, size_t count);

void client_run(struct sockaddr_in address, size_t count);
#endif
