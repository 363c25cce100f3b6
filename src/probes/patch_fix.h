/* The fixer of the kind `patch`. Its input is described in checks/patch.c. */
#ifndef PROBES_PATCH_FIX_H
#define PROBES_PATCH_FIX_H
#include "probes/probe.h"

int patch_fix(struct fix_context *context, json_t *input, struct error *err);
#endif
