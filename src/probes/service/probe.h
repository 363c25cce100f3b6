/* The probe of the kind `service`. checks/service.c describes its input and its facts. */
#ifndef PROBES_SERVICE_PROBE_H
#define PROBES_SERVICE_PROBE_H
#include "probes/frame/probe.h"

bool service_runs_commands(json_t *input);
void service_watch(json_t *input, struct watch_list *watches);
json_t *service_look(const struct probe_context *context, json_t *input, struct error *err);
#endif
