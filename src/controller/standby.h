/* What a controller does while it does not lead. It keeps no state: its API only says what it is,
 * for load balancers and clients, and it sends agents on to the next address. */
#ifndef CONTROLLER_STANDBY_H
#define CONTROLLER_STANDBY_H
#include "controller/daemon.h"

/* Stand by until the daemon leads or is told to stop. Fails if it can never lead. */
int standby_wait(struct daemon *daemon, struct error *err);
#endif
