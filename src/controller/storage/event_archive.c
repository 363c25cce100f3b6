#include "controller/storage/event_archive.h"

#include <stdlib.h>

#include "controller/storage/database.h"
#include "core/plan.h"
#include "sys/clock.h"
#include "sys/pool.h"

#define EXPIRY_PERIOD_MS MINUTE_MS
#define EXPIRY_PAUSE_MS 500 /* Between two pages, so that the core can store the deletions. */

struct event_archive {
    const struct options *options;
    const struct data_folder *folder;
    struct core *core;
    struct pool *thread;
    struct event *expiry_due;

    /* These belong to the thread. */
    struct store *store; /* NULL until it is first needed. */
    struct job expiry;
    struct event_range archived;
    struct event_page oldest;
};

static int add_to_page(void *context, const char *key, json_t *body, struct error *err)
{
    (void)key, (void)err;
    struct event_page *page = context;
    page->events[page->count++] = fleet_event_read(body);
    return 0;
}

int event_archive_read(struct event_archive *archive, const struct event_range *range,
                       struct event_page *page, struct error *err)
{
    if (!archive->store)
        archive->store = database_open_unkeyed(archive->options, archive->folder, "archive",
                                               DATABASE_TIMEOUT_MS, err);
    if (!archive->store)
        return -1;
    char *after = xasprintf(EVENT_KEY, range->after), *before = xasprintf(EVENT_KEY, range->before);
    const struct store_range keys = {.after = after,
                                     .before = before,
                                     .backwards = range->newest_first,
                                     .needle = range->needle,
                                     .limit = EVENT_PAGE_MAX};
    int rc = store_load_range(archive->store, &keys, add_to_page, page, err);
    free(after);
    free(before);
    return rc;
}

static void expire_in(struct event_archive *archive, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    evtimer_add(archive->expiry_due, &delay);
}

/* A failure only puts the expiry off. The core's own commits report a database that fails. */
static void read_oldest(struct job *job)
{
    struct error ignored;
    struct event_archive *archive = CONTAINER_OF(job, struct event_archive, expiry);
    event_archive_read(archive, &archive->archived, &archive->oldest, &ignored);
}

static void expire_oldest(struct job *job)
{
    struct event_archive *archive = CONTAINER_OF(job, struct event_archive, expiry);
    size_t expired = core_expire_archived_events(archive->core, &archive->oldest);
    event_page_fini(&archive->oldest);
    expire_in(archive, expired == EVENT_PAGE_MAX ? EXPIRY_PAUSE_MS : EXPIRY_PERIOD_MS);
}

static void begin_expiry(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct event_archive *archive = context;
    uint64_t archived_seq = core_events(archive->core)->archived_seq;
    if (archived_seq == 0) {
        expire_in(archive, EXPIRY_PERIOD_MS);
        return;
    }
    archive->archived = (struct event_range){.before = archived_seq + 1};
    archive->expiry = (struct job){.work = read_oldest, .done = expire_oldest};
    pool_submit(archive->thread, &archive->expiry);
}

struct event_archive *event_archive_new(const struct options *options,
                                        const struct data_folder *folder, struct event_base *loop,
                                        struct core *core, struct error *err)
{
    struct pool *thread = pool_new(loop, 1, err);
    if (!thread)
        return NULL;
    struct event_archive *archive = NEW(struct event_archive);
    *archive = (struct event_archive){.options = options,
                                      .folder = folder,
                                      .core = core,
                                      .thread = thread,
                                      .expiry_due = evtimer_new(loop, begin_expiry, archive)};
    expire_in(archive, EXPIRY_PAUSE_MS);
    return archive;
}

void event_archive_free(struct event_archive *archive)
{
    if (!archive)
        return;
    pool_free(archive->thread);
    event_free(archive->expiry_due);
    store_close(archive->store);
    free(archive);
}

struct pool *event_archive_pool(const struct event_archive *archive)
{
    return archive->thread;
}
