/* The part of applying a fleet file that plans the `hosts` of its subclouds. */
#ifndef CORE_PLAN_FLEET_HOSTS_H
#define CORE_PLAN_FLEET_HOSTS_H
#include "core/model/fleet.h"
#include "core/plan/report.h"

/* Give each host that the file names the address, labels and vars that it has there. With `prune`,
 * delete the other hosts of those subclouds, unless they have joined. The subclouds' own records
 * must be in the batch already. */
int plan_fleet_hosts(const struct fleet *fleet, const struct fleet_file *file, bool prune,
                     struct batch *batch, struct report *report, struct error *err);
#endif
