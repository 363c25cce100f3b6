/* Which of several IP:PORT, one for each controller, is this one's. */
#ifndef CONTROLLER_WHEREABOUTS_H
#define CONTROLLER_WHEREABOUTS_H
#include <ifaddrs.h>

#include "base/json.h"
#include "controller/addresses.h"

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
