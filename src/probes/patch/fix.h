/* The fix of the kind `patch`: remove and install patches one by one, and then reboot if any needs
 * it. checks/patch.c describes the input. */
#ifndef PROBES_PATCH_FIX_H
#define PROBES_PATCH_FIX_H
#include "probes/frame/probe.h"

int patch_fix(struct fix_context *context, json_t *input, struct error *err);
#endif
