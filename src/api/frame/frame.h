/* The state that all requests to the API share, whichever router and resource they are for.
 * api_new() makes it, and it lives on the loop that owns the core. */
#ifndef API_FRAME_FRAME_H
#define API_FRAME_FRAME_H
#include <event2/event.h>

#include "core/core.h"
#include "sys/pool.h"

/* Where a request waits for its next slice; see slice.h. */
enum slice_queue { QUEUE_URGENT, QUEUE_SHORT, QUEUE_LONG, QUEUE_COUNT };

struct api {
    /* Borrowed from struct api_config. */
    struct event_base *loop;
    struct core *core;
    struct pool *pool;
    struct file_store *files;
    size_t connections_max; /* For each listener. */

    struct api_listener *listeners;
    size_t large_bytes; /* Memory that is set aside for the large bodies in progress. */
    bool stopping;      /* The pools may be gone. Also set while the lease has lapsed. */
    bool core_is_gone;  /* The core may have been freed. */

    struct list queues[QUEUE_COUNT];
    struct event *slice_due;   /* Gives the requests in those queues their slices. */
    int64_t spent_ms;          /* On slices, since that event last ran. */
    struct list large_replies; /* Of requests, oldest first; see reply_budget.h. */
    struct index list_memos;   /* See list_memo.h. */
    uint64_t pages_begun;

    struct resources *resources; /* The routes' own state, which the frame never reads. */
};
#endif
