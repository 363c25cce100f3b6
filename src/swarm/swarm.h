/* muster-swarm: many agents in one process, to load a controller. */
#ifndef SWARM_SWARM_H
#define SWARM_SWARM_H
#include "base/error.h"

/* Each agent may have a subcloud, and a fleet can have no more. A higher --count is refused. */
#define SWARM_COUNT_MAX 1000000

struct swarm_options {
    const char *state;
    const char *prefix;
    size_t count;
    size_t site_size;       /* Hosts in each subcloud. The last may have fewer. */
    const char *token;      /* May be NULL if all have joined. */
    const char *hosts_path; /* Or NULL. */
    bool log_fixes;
};

/* Run until a signal asks it to stop (0), or an agent cannot start or join (-1). */
int swarm_run(const struct swarm_options *options, struct error *err);
#endif
