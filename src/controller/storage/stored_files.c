#include "controller/storage/stored_files.h"

#include <stdlib.h>

#include "sys/clock.h"

#define READER_THREADS 2
#define COLLECT_EVERY_MS HOUR_MS
#define RETRY_MS (10 * SECOND_MS)
#define GRACE_MS DAY_MS

static void collect(struct job *job)
{
    struct files *files = CONTAINER_OF(job, struct files, collection);
    json_t *pins = json_object();
    file_pins_add(pins, files->records);
    files->failed = file_store_collect(files->store, pins, GRACE_MS, &files->err) < 0;
    json_decref(pins);
}

static void collected(struct job *job)
{
    struct files *files = CONTAINER_OF(job, struct files, collection);
    struct timeval pause = clock_timeval(files->failed ? RETRY_MS : COLLECT_EVERY_MS);
    if (files->failed)
        log_limited(&files->log, clock_mono_ms(), "cannot bring the stored files up to date: %s",
                    files->err.text);
    json_hold(&files->records, NULL);
    evtimer_add(files->timer, &pause);
}

static void start_collection(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct files *files = context;
    files->records = fleet_pinning_records(&files->core->fleet);
    pool_submit(files->readers, &files->collection);
}

struct files *files_open(struct file_store *store, struct event_base *loop, const struct core *core,
                         struct error *err)
{
    struct files *files = NEW(struct files);
    files->core = core;
    files->timer = evtimer_new(loop, start_collection, files);
    files->collection = (struct job){.work = collect, .done = collected};
    files->store = store;
    files->readers = pool_new(loop, READER_THREADS, err);
    if (!files->readers) {
        files_close(files);
        return NULL;
    }
    start_collection(-1, 0, files);
    return files;
}

void files_close(struct files *files)
{
    if (!files)
        return;
    pool_free(files->readers);
    event_free(files->timer);
    file_store_close(files->store);
    free(files);
}
