/* The fix of the kind `service`, which restarts or stops it and sets whether it starts at boot;
 * and its undo. Its entry in a saved step is {"check", "input", "timeout_ms", "was"}.
 *
 * `was` is one of:
 *   running  it must run again, with the old files
 *   stopped  a unit is stopped again
 *   dead     an earlier fix of the step may have killed it, so the undo tries to start it
 *
 * The entry also has these flags:
 *   missing   the unit had no file
 *   switched  the fix enables or disables the unit, as the input says
 *   spared    that is all that it does, so the process stays */
#ifndef PROBES_SERVICE_FIX_H
#define PROBES_SERVICE_FIX_H
#include "probes/frame/probe.h"

int service_fix(struct fix_context *context, json_t *input, struct error *err);

/* A unit is stopped, and enabled or disabled, before the files go back: while it still has those
 * that the fix found. */
undo_action service_undo_restore, service_undo_restart;
#endif
