/* The fix of the kind `command`, which is also how hooks and other kinds' own `fix` run. Its entry
 * in a saved step is {"check", "run"}: the argv that reverses it, with the check's "env" and
 * "has_secret" if it has those. */
#ifndef PROBES_COMMAND_FIX_H
#define PROBES_COMMAND_FIX_H
#include "probes/frame/probe.h"

int command_fix(struct fix_context *context, json_t *input, struct error *err);
undo_action command_undo;
#endif
