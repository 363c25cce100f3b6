/* The fix of the kind `updates`. It installs through probes/package/, which also saves what it
 * replaces and undoes it. checks/updates.c describes its input. */
#ifndef PROBES_UPDATES_FIX_H
#define PROBES_UPDATES_FIX_H
#include "probes/frame/probe.h"

int updates_fix(struct fix_context *context, json_t *input, struct error *err);
#endif
