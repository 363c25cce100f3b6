/* The worker's side of a fix. See probes/worker_protocol.h. Each returns the exit status. */
#ifndef WORKER_FIX_H
#define WORKER_FIX_H
#include "worker/serve.h"

/* Returns in two processes, of which one has called `answer`. That takes over its argument. */
int fix_serve(const struct repertoire *repertoire, json_t *request, int (*answer)(json_t *message));

int fix_settle(const struct repertoire *repertoire, json_t *request,
               int (*answer)(json_t *message));
#endif
