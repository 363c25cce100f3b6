/* The worker is two programs. Loading libcurl and libarchive takes several times as long as a
 * common probe, and a restart waits for six workers in a row. So the agent always starts one that
 * links neither, and that one becomes the full worker for whatever it cannot do itself. */
#ifndef WORKER_SERVE_H
#define WORKER_SERVE_H
#include "probes/net/inquiry.h"

/* What one of the two programs can do. Only the full worker has more than `find`. */
struct repertoire {
    const struct probe *(*find)(const char *kind);
    struct inquiry_outcome (*inquire)(const struct network_probe *probe,
                                      const struct probe_context *context, json_t *input);
    int (*recover)(const struct root *root, struct error *err);
    bool is_full;
};

/* Do the task that the arguments name, as in probes/worker_protocol.h. Returns the exit status. */
int serve_agent(const struct repertoire *repertoire, int argc, char **argv);
#endif
