/* The fix of the kind `sysctl`, and its undo. The file is saved and undone as any other. The
 * running value is an entry with "name", "old", "new" and "boot_id". */
#ifndef PROBES_SYSCTL_FIX_H
#define PROBES_SYSCTL_FIX_H
#include "probes/frame/probe.h"

int sysctl_fix(struct fix_context *context, json_t *input, struct error *err);
undo_action sysctl_undo_check, sysctl_undo_restore;
#endif
