/* Finds which of several IP:PORT, one for each controller, is this controller's. */
#ifndef CONTROLLER_PULSES_OWN_ADDRESS_H
#define CONTROLLER_PULSES_OWN_ADDRESS_H
#include <ifaddrs.h>

#include "base/json.h"
#include "controller/setup/addresses.h"

struct own_address {
    const struct addresses *advertised; /* Borrowed. */
    struct ifaddrs *interfaces;         /* As of the last scan. */
};

/* Read the machine's interfaces again. If that fails, the earlier reading stays. */
void own_address_scan(struct own_address *own_address);
void own_address_fini(struct own_address *own_address);

/* The first address in `list` that we advertise; or else whose IP address we advertise; or else
 * whose IP address is on an interface; or else NULL. */
const char *own_address_pick(const struct own_address *own_address, const json_t *list);
#endif
