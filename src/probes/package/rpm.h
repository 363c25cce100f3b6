/* Looking up a package in rpm's database. That has had three formats, so rpm itself is asked. */
#ifndef PROBES_PACKAGE_RPM_H
#define PROBES_PACKAGE_RPM_H
#include "probes/frame/probe.h"

/* Returns the facts of the kind `package`. `name` is any that `rpm --query` takes, and `database`
 * is a folder inside the root. */
json_t *rpm_look(const struct probe_context *context, const char *database, const char *name,
                 struct error *err);
#endif
