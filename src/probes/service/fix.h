/* The fix of the kind `service`, which is a restart, and its undo. Its entry in a saved step is
 * {"check", "input", "timeout_ms", "was"}, where `was` is one of:
 *   running  it must run again, with the old files
 *   stopped  a unit is stopped again
 *   dead     an earlier fix of the step may have killed it, so the undo tries to start it */
#ifndef PROBES_SERVICE_FIX_H
#define PROBES_SERVICE_FIX_H
#include "probes/frame/probe.h"

int service_fix(struct fix_context *context, json_t *input, struct error *err);

/* A unit is stopped before the files go back, while it still has those that it started with. */
undo_action service_undo_stop, service_undo_restart;
#endif
