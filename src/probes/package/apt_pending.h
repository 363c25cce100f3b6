/* The pending updates of a host with dpkg. Call apt_prepare() first. */
#ifndef PROBES_PACKAGE_APT_PENDING_H
#define PROBES_PACKAGE_APT_PENDING_H
#include "probes/frame/probe.h"
#include "probes/package/pending.h"

int apt_find_pending(struct fix_context *context, struct pending *pending, struct error *err);
#endif
