/* The probe of the kind `file`. checks/file.c describes its input and its facts. */
#ifndef PROBES_FILE_PROBE_H
#define PROBES_FILE_PROBE_H
#include <sys/stat.h>

#include "probes/frame/probe.h"

void file_watch(json_t *input, struct watch_list *watches);
json_t *file_look(const struct probe_context *context, json_t *input, struct error *err);

/* Put the "type" and the "mode" in the facts. */
void file_describe_mode(json_t *facts, mode_t mode);
#endif
