/* The fix of the kind `package` on a host with dpkg. */
#ifndef PROBES_PACKAGE_APT_FIX_H
#define PROBES_PACKAGE_APT_FIX_H
#include "probes/frame/probe.h"

int apt_fix(struct fix_context *context, json_t *spec, struct error *err);
#endif
