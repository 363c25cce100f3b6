/* The probe of the kind `patch`. checks/patch.h describes its facts. It opens no .patch file, so it
 * needs no libarchive. */
#ifndef PROBES_PATCH_PROBE_H
#define PROBES_PATCH_PROBE_H
#include "probes/frame/probe.h"

void patch_watch(json_t *input, struct watch_list *watches);
json_t *patch_look(const struct probe_context *context, json_t *input, struct error *err);
#endif
