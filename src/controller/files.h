/* The controller's stored files: the store, the threads that read it for agents, and the hourly
 * removal of what nothing names any more. */
#ifndef CONTROLLER_FILES_H
#define CONTROLLER_FILES_H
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
};

/* The core must be ready. */
struct files *files_open(const char *folder, struct event_base *loop, const struct core *core,
                         struct error *err);
void files_close(struct files *files); /* Finishes the readers' jobs. Accepts NULL. */
#endif
