/* The state that all requests to the API share, whichever router and resource they are for.
 * api_new() makes it, and it lives on the loop that owns the core. */
#ifndef API_FRAME_FRAME_H
#define API_FRAME_FRAME_H
#include <event2/event.h>

#include "core/core.h"
#include "sys/pool.h"

struct api {
    /* Borrowed from struct api_config. */
    struct event_base *loop;
    struct core *core;
    struct pool *pool;
    struct file_store *files;
    size_t connections_max; /* For each listener. */

    struct api_listener *listeners;
    size_t large_bytes;      /* Memory that is set aside for the large bodies in progress. */
    struct list unfinished;  /* Requests that wait for the next slice of their answer. */
    struct event *slice_due; /* Gives the first of those requests its slice. */
    bool stopping;           /* The pools may be gone. Also set while the lease has lapsed. */
    bool core_is_gone;       /* The core may have been freed. */

    struct resources *resources; /* The routes' own state, which the frame never reads. */
};
#endif
