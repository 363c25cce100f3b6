/* The worker's side of a fix, and of settling one whose end nobody saw. See
 * probes/worker_protocol.h. Each function returns the exit status. */
#ifndef WORKER_FIX_H
#define WORKER_FIX_H
#include "base/json.h"

/* Returns in two processes, of which one has answered the agent. */
int fix_serve(json_t *request);

int fix_settle(json_t *request);
#endif
