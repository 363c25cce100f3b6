/* Looking up a package in rpm's database. That has had three formats, so rpm itself is asked. */
#ifndef PROBES_PACKAGE_RPM_H
#define PROBES_PACKAGE_RPM_H
#include "probes/frame/probe.h"

/* Returns the facts of the kind `package` for each of a list of names, by name, from one query. A
 * name is any that `rpm --query` takes, and `database` is a folder inside the root. */
json_t *rpm_look_up(const struct probe_context *context, const char *database, const json_t *names,
                    struct error *err);
#endif
