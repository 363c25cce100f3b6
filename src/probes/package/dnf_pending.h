/* The pending updates of a host with rpm. Call rpm_prepare() first. */
#ifndef PROBES_PACKAGE_DNF_PENDING_H
#define PROBES_PACKAGE_DNF_PENDING_H
#include "probes/frame/probe.h"
#include "probes/package/pending.h"

/* A value that changes when a repository is added or taken away. */
json_t *dnf_describe_sources(struct fix_context *context, struct error *err);

/* Fetch new lists. This fails if any repository does. */
int dnf_refresh(struct fix_context *context, struct error *err);

int dnf_find_pending(struct fix_context *context, struct pending *pending, struct error *err);
#endif
