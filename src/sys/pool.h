/* Threads for work that would hold up the event loop. With one thread, jobs run in order. */
#ifndef SYS_POOL_H
#define SYS_POOL_H
#include <event2/event.h>

#include "base/error.h"
#include "base/list.h"

/* A job lives inside the caller's own struct, which must last until `done`. The pool adds no bound:
 * each caller limits the jobs that it has out. */
struct job {
    void (*work)(struct job *job); /* On a pool thread: touch nothing that the loop owns. */
    void (*done)(struct job *job); /* Back on the loop. */
    struct list link;
    bool begun;
};

struct pool *pool_new(struct event_base *loop, size_t threads, struct error *err);
void pool_submit(struct pool *pool, struct job *job);

/* Take back a submitted job, whose `done` is then never called. False if its work has begun. */
bool pool_withdraw(struct pool *pool, struct job *job);

/* Finish every job, `done` included, then stop. Accepts NULL. */
void pool_free(struct pool *pool);
#endif
