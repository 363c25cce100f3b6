/* The fix of the kind `package`, through whichever package manager the host uses. checks/package.c
 * describes its input. */
#ifndef PROBES_PACKAGE_FIX_H
#define PROBES_PACKAGE_FIX_H
#include "probes/frame/probe.h"

int package_fix(struct fix_context *context, json_t *input, struct error *err);

/* For the entries of changes.h, which a patch with packages saves too. */
undo_action package_undo_check, package_undo_restore, package_undo_finish;
#endif
