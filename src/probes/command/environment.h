/* The `env` of a `command` check, which its probe, its fix and its undo all run with. */
#ifndef PROBES_COMMAND_ENVIRONMENT_H
#define PROBES_COMMAND_ENVIRONMENT_H
#include "probes/frame/probe.h"

/* Take the context's environment from a request's input or a saved entry, which must outlast its
 * use. NULL gives the plain one back. */
void command_set_environment(struct probe_context *context, json_t *source);
#endif
