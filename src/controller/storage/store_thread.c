#include "controller/storage/store_thread.h"

#include <assert.h>
#include <malloc.h>
#include <stdlib.h>

#include "sys/clock.h"
#include "sys/pool.h"

struct store_thread {
    struct core *core;
    struct controller_stats *stats;
    struct store *store;
    struct pool *pool;

    bool busy;

    /* These belong to the thread while `busy`. */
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

struct store_thread *store_thread_open(struct store *store, struct event_base *loop,
                                       struct core *core, struct controller_stats *stats,
                                       struct error *err)
{
    struct store_thread *thread = NEW(struct store_thread);
    thread->core = core;
    thread->stats = stats;
    thread->store = store;
    if (store_load_except(store, HISTORY_PREFIX, load_record, core, err) == 0)
        thread->pool = pool_new(loop, 1, err);
    malloc_trim(0); /* The core does not keep all that it was shown, such as oversized facts. */
    if (thread->pool)
        return thread;
    store_thread_close(thread);
    return NULL;
}

static void commit(struct job *job)
{
    struct store_thread *thread = CONTAINER_OF(job, struct store_thread, job);
    int64_t began_ms = clock_mono_ms();
    thread->outcome = store_commit(thread->store, thread->batch, &thread->err);
    thread->commit_ms = clock_mono_ms() - began_ms;
}

static void report_commit(struct job *job)
{
    struct store_thread *thread = CONTAINER_OF(job, struct store_thread, job);
    thread->busy = false;
    histogram_add(&thread->stats->commit_latency, thread->commit_ms);
    thread->stats->commit_failures += thread->outcome != COMMIT_DONE;
    writer_committed(thread->core, thread->outcome, &thread->err, clock_now());
}

static void read_revision(struct job *job)
{
    struct store_thread *thread = CONTAINER_OF(job, struct store_thread, job);
    thread->revision = store_get(thread->store, REVISION_KEY, &thread->err);
    /* A missing revision is an answer too: the very first commit was not stored. */
    if (!thread->revision && thread->err.kind == ERROR_NOT_FOUND)
        thread->revision = json_object();
}

static void report_revision(struct job *job)
{
    struct store_thread *thread = CONTAINER_OF(job, struct store_thread, job);
    thread->busy = false;
    writer_revision_read(thread->core, thread->revision, clock_now());
    json_set_ref(&thread->revision, NULL);
}

void store_thread_act(struct store_thread *thread, const struct action *action)
{
    assert(!thread->busy);
    thread->busy = true;
    if (action->type == ACTION_COMMIT) {
        thread->batch = action->commit.batch;
        thread->job = (struct job){.work = commit, .done = report_commit};
    } else {
        thread->job = (struct job){.work = read_revision, .done = report_revision};
    }
    pool_submit(thread->pool, &thread->job);
}

void store_thread_close(struct store_thread *thread)
{
    if (!thread)
        return;
    pool_free(thread->pool);
    store_close(thread->store);
    free(thread);
}
