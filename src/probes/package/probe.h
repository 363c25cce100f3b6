/* The two package databases. Each *_look() returns the facts of the kind `package`. */
#ifndef PROBES_PACKAGE_PROBE_H
#define PROBES_PACKAGE_PROBE_H
#include "probes/frame/probe.h"

#define DPKG_FOLDER "/var/lib/dpkg"
#define DPKG_STATUS DPKG_FOLDER "/status"

/* `name` may end in ":ARCH". */
json_t *dpkg_look(const struct root *root, const char *name, struct error *err);

/* `name` is any that `rpm --query` takes. `database` is a folder inside the root. */
json_t *rpm_look(const struct probe_context *context, const char *database, const char *name,
                 struct error *err);
#endif
