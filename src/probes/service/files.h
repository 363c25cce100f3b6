/* Which watched files differ from those that a service's process started with. */
#ifndef PROBES_SERVICE_FILES_H
#define PROBES_SERVICE_FILES_H
#include "probes/frame/probe.h"
#include "probes/service/state.h"

#define UNIT_FILES "its unit files"

/* Hash the watched files and bring the service's record in the state folder up to date. Returns
 * the list of those that the service did not start with, and last UNIT_FILES if its unit has
 * changed; for a stopped service, an empty one. */
json_t *service_review_files(const struct probe_context *context, json_t *input,
                             const struct service_state *state, struct error *err);
#endif
