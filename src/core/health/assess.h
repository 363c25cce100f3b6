/* From the evidence of their pulses to the state of a subcloud and of each of its hosts.
 *
 * An assessment listens to the hosts that are marked and counts them (tally.h), judges the subcloud
 * by those counts, and then judges the hosts. It judges a host that is not marked only if something
 * has changed that the host is judged by. Each host and each subcloud has a timer for when time
 * alone may change it. */
#ifndef CORE_HEALTH_ASSESS_H
#define CORE_HEALTH_ASSESS_H
#include "core/model/fleet.h"

/* Work out the state of the subcloud and its hosts, as far as the slice (work.h) allows. Returns
 * whether that is done. */
bool assess_subcloud(struct core *core, struct subcloud *subcloud);
#endif
