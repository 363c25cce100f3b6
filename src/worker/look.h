/* The worker's side of probing: set the watches, look, and answer, for one probe or a batch. See
 * probes/worker_protocol.h. */
#ifndef WORKER_LOOK_H
#define WORKER_LOOK_H
#include "probes/net/probe_run.h"

typedef struct probe_run_outcome network_probe_runner(const struct network_probe *probe,
                                                      const struct probe_context *context,
                                                      json_t *input);

/* `run_network` may be NULL unless the kind has a network probe. */
void look_serve(network_probe_runner *run_network, json_t *request);
#endif
