#include "controller/storage/stored_files.h"

#include <stdlib.h>

#include "base/log.h"
#include "sys/clock.h"

#define READER_THREADS 2
#define COLLECT_EVERY_MS HOUR_MS
#define RETRY_MS (10 * SECOND_MS) /* After a collection that failed. */

/* A file that nothing names is kept for this long, since an upload comes before the change that
 * names it. */
#define GRACE_MS DAY_MS

struct stored_files {
    struct file_store *store;
    struct pool *readers;

    const struct core *core;
    struct db_archive *archive;
    struct event *timer;
    struct job collection;
    json_t *records; /* While collecting: the fleet's records that may name files. */
    bool failed;     /* The last collection failed, with `err`. */
    struct error err;
    struct log_limit log;
};

/* The fleet's own files come first, and so are the first to be fetched after a takeover. If history
 * cannot be read, it may name any file. Then files are fetched, but none removed. */
static void collect(struct job *job)
{
    struct stored_files *files = CONTAINER_OF(job, struct stored_files, collection);
    json_t *referenced = json_object();
    file_references_add(referenced, files->records);
    files->failed = db_archive_add_file_references(files->archive, referenced, &files->err) < 0;

    struct error err;
    int64_t grace_ms = files->failed ? DURATION_MAX_MS : GRACE_MS;
    if (file_store_collect(files->store, referenced, grace_ms, &err) < 0) {
        files->failed = true;
        files->err = err;
    }
    json_decref(referenced);
}

static void collected(struct job *job)
{
    struct stored_files *files = CONTAINER_OF(job, struct stored_files, collection);
    struct timeval pause = clock_timeval(files->failed ? RETRY_MS : COLLECT_EVERY_MS);
    if (files->failed)
        log_limited(&files->log, clock_mono_ms(), "cannot bring the stored files up to date: %s",
                    files->err.text);
    json_set_ref(&files->records, NULL);
    evtimer_add(files->timer, &pause);
}

static void start_collection(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct stored_files *files = context;
    files->records = fleet_records_naming_files(core_fleet(files->core));
    pool_submit(files->readers, &files->collection);
}

struct stored_files *stored_files_open(struct file_store *store, struct event_base *loop,
                                       const struct core *core, struct db_archive *archive,
                                       struct error *err)
{
    struct stored_files *files = NEW(struct stored_files);
    files->core = core;
    files->timer = evtimer_new(loop, start_collection, files);
    files->collection = (struct job){.work = collect, .done = collected};
    files->archive = archive;
    files->store = store;
    files->readers = pool_new(loop, READER_THREADS, err);
    if (!files->readers) {
        stored_files_close(files);
        return NULL;
    }
    start_collection(-1, 0, files);
    return files;
}

void stored_files_close(struct stored_files *files)
{
    if (!files)
        return;
    pool_free(files->readers);
    event_free(files->timer);
    file_store_close(files->store);
    free(files);
}

struct file_store *stored_files_store(const struct stored_files *files)
{
    return files->store;
}

struct pool *stored_files_readers(const struct stored_files *files)
{
    return files->readers;
}
