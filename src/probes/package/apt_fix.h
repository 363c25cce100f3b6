/* The fixes of the kinds `package` and `updates` on a host with dpkg. */
#ifndef PROBES_PACKAGE_APT_FIX_H
#define PROBES_PACKAGE_APT_FIX_H
#include "probes/frame/probe.h"

int apt_fix(struct fix_context *context, json_t *spec, struct error *err);

/* `updates` is the `ready` of pending.h. */
int apt_upgrade(struct fix_context *context, json_t *updates, struct error *err);
#endif
