/* What the kernel says of a service's main process. */
#ifndef PROBES_SERVICE_PROCESS_H
#define PROBES_SERVICE_PROCESS_H
#include "base/error.h"
#include "probes/service/state.h"

/* Set the state's `running` and `run`, and its `detail` if the process has ended. */
int service_find_process(int64_t pid, struct service_state *state, struct error *err);
#endif
