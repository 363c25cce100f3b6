/* The probe of the kind `command`. checks/command.c describes its input and the facts. */
#ifndef PROBES_COMMAND_PROBE_H
#define PROBES_COMMAND_PROBE_H
#include "probes/frame/probe.h"

bool command_runs_commands(json_t *input);
json_t *command_look(const struct probe_context *context, json_t *input, struct error *err);
#endif
