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

    /* A collection goes to the archive's pool for the files to keep, and then to the readers. */
    struct job collection;
    json_t *records;    /* The fleet's records that may name files. */
    json_t *referenced; /* The files that those and history name. */
    bool failed;        /* With `err`. */
    struct error err;
    struct log_limit log;
};

/* The fleet's own files come first, and so are the first to be fetched after a takeover. */
static void find_referenced(struct job *job)
{
    struct stored_files *files = CONTAINER_OF(job, struct stored_files, collection);
    files->referenced = json_object();
    file_references_add(files->referenced, files->records);
    files->failed =
        db_archive_add_file_references(files->archive, files->referenced, &files->err) < 0;
}

/* If history could not be read, it may name any file. Then files are fetched, but none removed. */
static void collect(struct job *job)
{
    struct stored_files *files = CONTAINER_OF(job, struct stored_files, collection);
    struct error err;
    if (file_store_collect(files->store, files->referenced,
                           files->failed ? DURATION_MAX_MS : GRACE_MS, &err) < 0) {
        files->failed = true;
        files->err = err;
    }
    json_set_ref(&files->referenced, NULL);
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

static void found_referenced(struct job *job)
{
    struct stored_files *files = CONTAINER_OF(job, struct stored_files, collection);
    files->collection = (struct job){.work = collect, .done = collected};
    pool_submit(files->readers, &files->collection);
}

static void start_collection(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct stored_files *files = context;
    files->records = fleet_records_naming_files(core_fleet(files->core));
    files->collection = (struct job){.work = find_referenced, .done = found_referenced};
    pool_submit(db_archive_pool(files->archive), &files->collection);
}

struct stored_files *stored_files_open(struct file_store *store, struct event_base *loop,
                                       const struct core *core, struct db_archive *archive,
                                       struct error *err)
{
    struct stored_files *files = NEW(struct stored_files);
    files->core = core;
    files->timer = evtimer_new(loop, start_collection, files);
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
