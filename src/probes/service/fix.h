/* The fix of the kind `service`: restart it, and wait until a new process runs and is ready.
 * checks/service.c describes the input. */
#ifndef PROBES_SERVICE_FIX_H
#define PROBES_SERVICE_FIX_H
#include "probes/frame/probe.h"

int service_fix(struct fix_context *context, json_t *input, struct error *err);
#endif
