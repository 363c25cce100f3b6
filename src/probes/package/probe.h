/* The probe of the kind `package`, which asks whichever package database the host uses.
 * checks/package.c describes its input and its facts. */
#ifndef PROBES_PACKAGE_PROBE_H
#define PROBES_PACKAGE_PROBE_H
#include "probes/frame/probe.h"
#include "probes/package/dpkg.h"

#define NO_PACKAGE_DATABASE "this host has no package database: neither " DPKG_STATUS " nor rpm's"

/* The first watches what the package manager writes once it is done; the second also notices that
 * dpkg has been cut short. */
void package_watch_database(struct watch_list *watches);
void package_watch(struct watch_list *watches);

json_t *package_look(const struct probe_context *context, json_t *input, struct error *err);

/* The folder of rpm's database, or NULL if this host's packages are not rpm's. */
const char *package_rpm_database(const struct root *root);
#endif
