#include "controller/storage/db_archive.h"

#include <pthread.h>
#include <stdlib.h>

#include "controller/storage/database.h"
#include "core/plan.h"
#include "sys/clock.h"
#include "sys/pool.h"

#define EXPIRY_PERIOD_MS MINUTE_MS
#define EXPIRY_PAUSE_MS 500 /* Between two pages, so that the core can store the deletions. */

/* Entries of history that one commit deletes. The rest follow after a pause. */
#define EXPIRED_ENTRIES_MAX 100

/* The oldest entries of history, whose time is up. They go in one commit with all that belongs to
 * them, so that no crash leaves an entry without its values or files. */
struct expired_entries {
    struct unsaved unsaved;
    uint64_t revisions[EXPIRED_ENTRIES_MAX];
    size_t count;
};

struct db_archive {
    const struct options *options;
    const struct data_folder *folder;
    struct core *core;
    struct pool *thread;
    struct event *expiry_due;

    pthread_mutex_t reading; /* Guards `store`. */
    struct store *store;     /* NULL until it is first needed. */

    /* These belong to the thread while it has the job. */
    struct job expiry;
    struct event_range archived;
    struct event_page oldest;
    int64_t expiry_wall_ms;
    struct expired_entries expired;
};

int db_archive_load(struct db_archive *archive, const struct store_range *range,
                    store_visitor *visit, void *context, struct error *err)
{
    pthread_mutex_lock(&archive->reading);
    if (!archive->store)
        archive->store = database_open_unkeyed(archive->options, archive->folder, "archive",
                                               DATABASE_TIMEOUT_MS, err);
    int rc = archive->store ? store_load_range(archive->store, range, visit, context, err) : -1;
    pthread_mutex_unlock(&archive->reading);
    return rc;
}

static int add_to_page(void *context, const char *key, json_t *body, struct error *err)
{
    (void)key, (void)err;
    struct event_page *page = context;
    page->events[page->count++] = fleet_event_read(body);
    return 0;
}

int db_archive_read_events(struct db_archive *archive, const struct event_range *range,
                           struct event_page *page, struct error *err)
{
    char *after = xasprintf(EVENT_KEY, range->after), *before = xasprintf(EVENT_KEY, range->before);
    const struct store_range keys = {.after = after,
                                     .before = before,
                                     .backwards = range->newest_first,
                                     .needle = range->needle,
                                     .limit = EVENT_PAGE_MAX};
    int rc = db_archive_load(archive, &keys, add_to_page, page, err);
    free(after);
    free(before);
    return rc;
}

static int add_references(void *referenced, const char *key, json_t *body, struct error *err)
{
    (void)key, (void)err;
    file_references_add(referenced, body);
    return 0;
}

int db_archive_add_file_references(struct db_archive *archive, json_t *referenced,
                                   struct error *err)
{
    const struct store_range all = {
        .after = HISTORY_FILES "/", .before = HISTORY_FILES "0", .limit = INT32_MAX};
    return db_archive_load(archive, &all, add_references, referenced, err);
}

static void save_expired(struct unsaved *unsaved, struct batch *batch)
{
    const struct expired_entries *expired = CONTAINER_OF(unsaved, struct expired_entries, unsaved);
    for (size_t i = 0; i < expired->count; i++) {
        batch_delete(batch, HISTORY_ENTRY_KEY, expired->revisions[i]);
        batch_delete(batch, HISTORY_VALUES_KEY, expired->revisions[i]);
        batch_delete(batch, HISTORY_FILES_KEY, expired->revisions[i]);
    }
}

static int note_if_expired(void *context, const char *key, json_t *entry, struct error *err)
{
    (void)key;
    struct db_archive *archive = context;
    int64_t wall_ms = 0;
    if (time_parse(json_get_text_or(entry, "time", ""), &wall_ms, err) < 0)
        return -1;
    if (archive->expiry_wall_ms - wall_ms >= HISTORY_AGE_MAX_MS)
        archive->expired.revisions[archive->expired.count++] =
            (uint64_t)json_get_int(entry, "revision", 0);
    return 0;
}

/* One at a time, since an entry can be large and as a rule the first ends the search. No later one
 * may go before it, whatever its date: a revert needs every entry after its revision. */
static void find_expired_entries(struct db_archive *archive)
{
    struct expired_entries *expired = &archive->expired;
    struct error ignored;
    expired->count = 0;
    for (size_t read = 0; read == expired->count && read < EXPIRED_ENTRIES_MAX; read++) {
        char *after = xasprintf(HISTORY_ENTRY_KEY, read ? expired->revisions[read - 1] : 0);
        const struct store_range next = {.after = after, .before = HISTORY_ENTRIES "0", .limit = 1};
        db_archive_load(archive, &next, note_if_expired, archive, &ignored);
        free(after);
    }
}

static void expire_in(struct db_archive *archive, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    evtimer_add(archive->expiry_due, &delay);
}

/* A failure only puts the expiry off. The core's own commits report a database that fails. */
static void read_oldest(struct job *job)
{
    struct error ignored;
    struct db_archive *archive = CONTAINER_OF(job, struct db_archive, expiry);
    if (archive->archived.before > 1)
        db_archive_read_events(archive, &archive->archived, &archive->oldest, &ignored);
    find_expired_entries(archive);
}

static void expire_oldest(struct job *job)
{
    struct db_archive *archive = CONTAINER_OF(job, struct db_archive, expiry);
    size_t events = core_expire_archived_events(archive->core, &archive->oldest);
    event_page_fini(&archive->oldest);
    if (archive->expired.count > 0)
        core_save_behind(archive->core, &archive->expired.unsaved);
    bool more = events == EVENT_PAGE_MAX || archive->expired.count == EXPIRED_ENTRIES_MAX;
    expire_in(archive, more ? EXPIRY_PAUSE_MS : EXPIRY_PERIOD_MS);
}

static void begin_expiry(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct db_archive *archive = context;
    if (list_is_linked(&archive->expired.unsaved.link)) { /* The core has yet to store those. */
        expire_in(archive, EXPIRY_PAUSE_MS);
        return;
    }
    archive->archived =
        (struct event_range){.before = core_events(archive->core)->archived_seq + 1};
    archive->expiry_wall_ms = core_expiry_wall_ms(archive->core);
    archive->expiry = (struct job){.work = read_oldest, .done = expire_oldest};
    pool_submit(archive->thread, &archive->expiry);
}

struct db_archive *db_archive_new(const struct options *options, const struct data_folder *folder,
                                  struct event_base *loop, struct core *core, struct error *err)
{
    struct pool *thread = pool_new(loop, 1, err);
    if (!thread)
        return NULL;
    struct db_archive *archive = NEW(struct db_archive);
    *archive = (struct db_archive){.options = options,
                                   .folder = folder,
                                   .core = core,
                                   .thread = thread,
                                   .expiry_due = evtimer_new(loop, begin_expiry, archive),
                                   .expired.unsaved.save = save_expired};
    pthread_mutex_init(&archive->reading, NULL);
    expire_in(archive, EXPIRY_PAUSE_MS);
    return archive;
}

void db_archive_free(struct db_archive *archive)
{
    if (!archive)
        return;
    pool_free(archive->thread);
    list_remove(&archive->expired.unsaved.link);
    event_free(archive->expiry_due);
    store_close(archive->store);
    pthread_mutex_destroy(&archive->reading);
    free(archive);
}

struct pool *db_archive_pool(const struct db_archive *archive)
{
    return archive->thread;
}
