/* The probe of the kind `updates`. checks/updates.c describes its input and its facts. */
#ifndef PROBES_UPDATES_PROBE_H
#define PROBES_UPDATES_PROBE_H
#include "probes/frame/probe.h"

void updates_watch(json_t *input, struct watch_list *watches);
json_t *updates_look(const struct probe_context *context, json_t *input, struct error *err);
#endif
