/* Changes to a unit's files that systemd does not report: new drop-ins, and a file that overrides
 * the unit's own. systemd.unit(5) says where they may be. */
#ifndef PROBES_SERVICE_DROP_INS_H
#define PROBES_SERVICE_DROP_INS_H
#include "probes/fs/root.h"

/* Whether the unit `id` has a drop-in that the text of its DropInPaths lacks. systemd's own
 * NeedDaemonReload misses those in a folder that it has not seen yet. */
bool service_has_new_drop_in(const struct root *root, const char *id, const char *known);

/* Whether systemd has the unit `id` from a package's `file` although /etc now has one in its place,
 * which NeedDaemonReload misses too. */
bool service_has_new_override(const struct root *root, const char *id, const char *file);
#endif
