/* The start of the worker: it reads the agent's request and does that one task.
 *
 * The worker is two programs. Loading libcurl and libarchive takes several times as long as a
 * common probe, and a restart waits for six workers in a row. So the agent always starts one that
 * links neither, and that one becomes the full worker for whatever it cannot do itself.
 * probes/table.c says which of them does what. */
#ifndef WORKER_SERVE_H
#define WORKER_SERVE_H
#include "worker/look.h"

struct worker_variant {
    bool is_full;
    network_probe_runner *run_network_probe; /* Only the full worker links one. */
};

/* Do the task that the arguments name, as in probes/worker_protocol.h. Returns the exit status. */
int serve_agent(const struct worker_variant *variant, int argc, char **argv);
#endif
