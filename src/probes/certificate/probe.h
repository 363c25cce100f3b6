/* The probe of the kind `certificate`. checks/certificate.c describes its input and its facts. All
 * that leaves the host about the key is whether it matches. */
#ifndef PROBES_CERTIFICATE_PROBE_H
#define PROBES_CERTIFICATE_PROBE_H
#include "probes/frame/probe.h"

void certificate_watch(json_t *input, struct watch_list *watches);
json_t *certificate_look(const struct probe_context *context, json_t *input, struct error *err);
#endif
