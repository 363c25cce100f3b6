/* The probe of the kind `sysctl`. */
#ifndef PROBES_SYSCTL_PROBE_H
#define PROBES_SYSCTL_PROBE_H
#include "probes/frame/probe.h"

json_t *sysctl_look(const struct probe_context *context, json_t *input, struct error *err);
#endif
