/* The probe of the kind `file`. checks/file.c describes its input and its facts. */
#ifndef PROBES_FILE_PROBE_H
#define PROBES_FILE_PROBE_H
#include "probes/frame/probe.h"

void file_watch(json_t *input, struct watch_list *watches);
json_t *file_look(const struct probe_context *context, json_t *input, struct error *err);
#endif
