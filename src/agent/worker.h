/* One muster-worker process, from its start until it is reaped. Never waits for it. */
#ifndef AGENT_WORKER_H
#define AGENT_WORKER_H
#include <event2/event.h>

#include "base/json.h"
#include "guard/saved_worker.h"
#include "probes/worker_protocol.h"

/* Both callbacks come from the loop. The messages are those of probes/worker_protocol.h. */
struct worker_config {
    struct event_base *loop;
    const char *program;
    const struct saved_worker *saved; /* To run in place of `program`, or NULL. */
    enum worker_task task;
    int inotify;    /* For a probe; or -1. */
    int lock;       /* For the other tasks. */
    bool says_much; /* Hear its lines some at a time, and so a little later. */

    /* It may call worker_stop(), but not worker_free(). */
    void (*said)(void *context, json_t *message);
    /* The last call; it must worker_free(). `how` is such as "exited with 1". */
    void (*ended)(void *context, const char *how);
    void *context;
};

/* The worker beside this program, or in ../libexec/muster. The caller frees the path. */
char *worker_locate(void);

/* `request` is JSON. */
struct worker *worker_start(const struct worker_config *config, const struct buf *request,
                            struct error *err);

/* Tell the worker that its marks are being watched, so that it may look. */
void worker_proceed(struct worker *worker);

/* Tell the worker to begin no further probe, and pass on now all that it has said so far. */
void worker_cut_off(struct worker *worker);

/* Answer the question that the worker waits on. */
void worker_tell(struct worker *worker, const json_t *message);

/* End the worker and what it started. It says no more. `ended` follows once they are all gone,
 * which may take any time if one is stuck in the kernel, as on a dead file server. */
void worker_stop(struct worker *worker);

void worker_free(struct worker *worker); /* Kills it if need be, unless it runs a fix. */
#endif
