/* The controller's stored files: the store, the threads that read it for agents, and the hourly
 * collection, which fetches what the folder lacks and removes what nothing names any more. */
#ifndef CONTROLLER_STORAGE_STORED_FILES_H
#define CONTROLLER_STORAGE_STORED_FILES_H
#include "base/log.h"
#include "core/core.h"
#include "sys/file_store.h"
#include "sys/pool.h"

struct files {
    struct file_store *store;
    struct pool *readers;

    /* For files.c alone. */
    const struct core *core;
    struct event *timer;
    struct job collection;
    json_t *records; /* While collecting. */
    bool failed;     /* The last collection did, with `err`. */
    struct error err;
    struct log_limit log;
};

/* Takes over the store. The core must be ready. */
struct files *files_open(struct file_store *store, struct event_base *loop, const struct core *core,
                         struct error *err);
void files_close(struct files *files); /* Finishes the readers' jobs. Accepts NULL. */
#endif
