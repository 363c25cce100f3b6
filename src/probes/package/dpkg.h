/* Looking up a package in dpkg's database. The files are read directly, which needs no dpkg, takes
 * no lock and stays inside the root. */
#ifndef PROBES_PACKAGE_DPKG_H
#define PROBES_PACKAGE_DPKG_H
#include "probes/fs/root.h"

#define DPKG_FOLDER "/var/lib/dpkg"
#define DPKG_STATUS DPKG_FOLDER "/status"

/* Returns the facts of the kind `package`. `name` may end in ":ARCH". A host with no such database
 * is ERROR_NOT_FOUND. */
json_t *dpkg_look(const struct root *root, const char *name, struct error *err);

/* The same for each of a list of names, by name, from one reading. */
json_t *dpkg_look_up(const struct root *root, const json_t *names, struct error *err);

/* Whether the status file, which is all that apt reads, lacks some of what dpkg has done. Only the
 * holder of dpkg's lock can tell. */
bool dpkg_was_interrupted(const struct root *root);
#endif
