/* The worker as the parent of the process that does its task, and the subreaper of all below. */
#ifndef WORKER_SUPERVISE_H
#define WORKER_SUPERVISE_H
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* Returns the child's wait status, or -1 if it is still there at `until_ms` or, if `stoppable`, at
 * a SIGTERM. Orphans are reaped as they end, or a script that waits for a daemon to go would see it
 * linger. */
int await_child(pid_t child, int64_t until_ms, bool stoppable);

/* Returns only in a new child, which is to do the probe, or if there can be none. The parent ends
 * as that child does, but not before every process of the probe that has been killed is gone. */
int supervise_probe(int64_t deadline_ms, struct error *err);
#endif
