#include "controller/storage/store_thread.h"

#include <assert.h>
#include <malloc.h>
#include <stdlib.h>

#include "sys/clock.h"
#include "sys/pool.h"

struct storage {
    struct core *core;
    struct controller_stats *stats;
    struct store *store;
    struct pool *thread;

    bool busy;

    /* The thread's while `busy`. */
    struct job job;
    const struct batch *batch;
    enum commit_outcome outcome;
    int64_t commit_ms;
    json_t *revision;
    struct error err;
};

static int load_record(void *context, const char *key, json_t *body, struct error *err)
{
    return core_load(context, key, body, err);
}

struct storage *storage_open(struct store *store, struct event_base *loop, struct core *core,
                             struct controller_stats *stats, struct error *err)
{
    struct storage *storage = NEW(struct storage);
    storage->core = core;
    storage->stats = stats;
    storage->store = store;
    if (store_load(store, load_record, core, err) == 0)
        storage->thread = pool_new(loop, 1, err);
    malloc_trim(0); /* The core does not keep all that it was shown, such as oversized facts. */
    if (storage->thread)
        return storage;
    storage_close(storage);
    return NULL;
}

static void commit(struct job *job)
{
    struct storage *storage = CONTAINER_OF(job, struct storage, job);
    int64_t began_ms = clock_mono_ms();
    storage->outcome = store_commit(storage->store, storage->batch, &storage->err);
    storage->commit_ms = clock_mono_ms() - began_ms;
}

static void report_commit(struct job *job)
{
    struct storage *storage = CONTAINER_OF(job, struct storage, job);
    storage->busy = false;
    histogram_add(&storage->stats->commit_latency, storage->commit_ms);
    storage->stats->commit_failures += storage->outcome != COMMIT_DONE;
    writer_committed(storage->core, storage->outcome, &storage->err, clock_now());
}

static void read_revision(struct job *job)
{
    struct storage *storage = CONTAINER_OF(job, struct storage, job);
    storage->revision = store_get(storage->store, REVISION_KEY, &storage->err);
    /* That there is none is an answer too: the very first commit was not stored. */
    if (!storage->revision && storage->err.kind == ERROR_NOT_FOUND)
        storage->revision = json_object();
}

static void report_revision(struct job *job)
{
    struct storage *storage = CONTAINER_OF(job, struct storage, job);
    storage->busy = false;
    writer_revision_read(storage->core, storage->revision, clock_now());
    json_hold(&storage->revision, NULL);
}

void storage_act(struct storage *storage, const struct action *action)
{
    assert(!storage->busy);
    storage->busy = true;
    if (action->type == ACTION_COMMIT) {
        storage->batch = action->batch;
        storage->job = (struct job){.work = commit, .done = report_commit};
    } else {
        storage->job = (struct job){.work = read_revision, .done = report_revision};
    }
    pool_submit(storage->thread, &storage->job);
}

void storage_close(struct storage *storage)
{
    if (!storage)
        return;
    pool_free(storage->thread);
    store_close(storage->store);
    free(storage);
}
