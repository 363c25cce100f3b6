/* Which of several IP:PORT, one for each controller, is this one's. */
#ifndef CONTROLLER_PULSES_OWN_ADDRESS_H
#define CONTROLLER_PULSES_OWN_ADDRESS_H
#include <ifaddrs.h>

#include "base/json.h"
#include "controller/setup/addresses.h"

struct whereabouts {
    const struct addresses *advertised; /* Borrowed. */
    struct ifaddrs *interfaces;         /* As of the last look. */
};

void whereabouts_look(struct whereabouts *whereabouts);
void whereabouts_fini(struct whereabouts *whereabouts);

/* The first in `list` that we advertise; or else whose IP address we advertise; or else whose IP
 * address is on an interface; or else NULL. */
const char *whereabouts_pick(const struct whereabouts *whereabouts, const json_t *list);
#endif
