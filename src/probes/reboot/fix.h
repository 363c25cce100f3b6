/* The kind `reboot`, which has no check of its own. Input: {"if_needed"}. */
#ifndef PROBES_REBOOT_FIX_H
#define PROBES_REBOOT_FIX_H
#include "probes/frame/probe.h"

int reboot_fix(struct fix_context *context, json_t *input, struct error *err);
#endif
