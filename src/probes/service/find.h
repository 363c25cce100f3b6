/* Finding out whether a service runs and is ready, however it is managed. `input` is as
 * checks/service.c describes it. */
#ifndef PROBES_SERVICE_FIND_H
#define PROBES_SERVICE_FIND_H
#include "probes/frame/probe.h"
#include "probes/service/state.h"

/* Ask systemd or the `pid` command. */
int service_find(const struct probe_context *context, json_t *input, struct service_state *state,
                 struct error *err);

/* Ask a running service whether it is ready. Returns 1 if so, 0 with `detail` set if not, or -1. */
int service_ask_ready(const struct probe_context *context, json_t *input,
                      struct service_state *state, struct error *err);
#endif
