/* Restarting a service, and waiting until a new process of it is ready. `input` is the fixer's, as
 * checks/service.c describes it, and the state is what service_find() has just said. */
#ifndef PROBES_SERVICE_RESTART_H
#define PROBES_SERVICE_RESTART_H
#include "probes/frame/probe.h"
#include "probes/service/state.h"

/* Whether it runs with its present files, and is ready. */
bool service_is_well(const struct probe_context *context, json_t *input,
                     struct service_state *state);

/* Have systemd read the unit's files again if they have changed, and update `state`. Returns 1 if
 * no restart need follow, as when a file was only touched. */
int service_reload_if_needed(struct fix_context *context, json_t *input,
                             struct service_state *state, struct error *err);

/* The wait for the new process ends at `ready_by_ms`, or at the deadline if that is sooner. */
int service_restart(struct fix_context *context, json_t *input, const struct service_state *before,
                    int64_t ready_by_ms, struct error *err);
#endif
