/* The fix of the kind `patch`: remove and install patches one by one, and then reboot if any needs
 * it. checks/patch.c describes the input. */
#ifndef PROBES_PATCH_FIX_H
#define PROBES_PATCH_FIX_H
#include "probes/frame/probe.h"

int patch_fix(struct fix_context *context, json_t *input, struct error *err);

/* Finish or reverse the change of a patch that was cut short, if there is one. */
int patch_recover(const struct root *root, struct error *err);
#endif
