/* How many of a subcloud's hosts are alive, silent and so on. Each host is counted anew whenever it
 * is looked at, so that judging the subcloud needs no walk through the others. */
#ifndef CORE_HEALTH_TALLY_H
#define CORE_HEALTH_TALLY_H
#include "core/model/fleet.h"

/* A host that has already failed, or has used up its hold, does not count towards a new multi-node
 * failure. Nor does a locked host, which is expected to fall silent. `now_ms` is in awake time. */
bool host_counts_for_avoidance(const struct host *host, int64_t now_ms);

/* A bit for each `enum host_tally` that the host belongs in. */
unsigned host_tallies(const struct host *host, int64_t now_ms);

/* Count the host in these tallies, and in no other. */
void tally_host(struct host *host, unsigned tallies);
#endif
