/* The probe of the kind `directory`. checks/directory.c describes its input and its facts. */
#ifndef PROBES_DIRECTORY_PROBE_H
#define PROBES_DIRECTORY_PROBE_H
#include "probes/frame/probe.h"

void directory_watch(json_t *input, struct watch_list *watches);
json_t *directory_look(const struct probe_context *context, json_t *input, struct error *err);
#endif
