#include "api/event_log/reader.h"

#include <stdlib.h>

#include "api/frame/access.h"
#include "api/frame/request.h"

/* A reader lasts as long as its request does, or the archive's pool has it. */
struct event_reader {
    const struct archive_source *archive;
    struct request *request; /* NULL once the request has ended. */
    void (*wake)(struct request *request);
    struct event_range left; /* The events that are neither given yet nor in `page`. */
    char *needle;
    size_t given; /* How many events of `page` have been given. */
    bool busy;

    /* The rest belongs to the archive's pool while `busy`. */
    struct job job;
    struct event_range asked;
    struct event_page page;
    bool failed;
    struct error err;
};

static void destroy(struct event_reader *reader)
{
    event_page_fini(&reader->page);
    free(reader->needle);
    free(reader);
}

static void pass(struct event_range *left, uint64_t seq)
{
    *(left->newest_first ? &left->before : &left->after) = seq;
}

static void fetch(struct job *job)
{
    struct event_reader *reader = CONTAINER_OF(job, struct event_reader, job);
    const struct archive_source *archive = reader->archive;
    reader->failed =
        archive->read(archive->context, &reader->asked, &reader->page, &reader->err) < 0;
}

static void fetched(struct job *job)
{
    struct event_reader *reader = CONTAINER_OF(job, struct event_reader, job);
    const struct event_range *asked = &reader->asked;
    reader->busy = false;
    if (!reader->request) {
        destroy(reader);
        return;
    }
    if (reader->page.count == EVENT_PAGE_MAX)
        pass(&reader->left, reader->page.events[EVENT_PAGE_MAX - 1]->seq);
    else
        pass(&reader->left, asked->newest_first ? asked->after + 1 : asked->before - 1);
    reader->wake(reader->request);
}

struct event_reader *event_reader_new(struct request *request, const struct archive_source *archive,
                                      const struct event_range *range,
                                      void (*wake)(struct request *request))
{
    struct event_reader *reader = NEW(struct event_reader);
    *reader =
        (struct event_reader){.archive = archive, .request = request, .wake = wake, .left = *range};
    reader->left.needle = reader->needle = xstrdup(range->needle);
    return reader;
}

void event_reader_free(struct event_reader *reader)
{
    if (!reader)
        return;
    reader->request = NULL;
    if (!reader->busy || pool_withdraw(reader->archive->pool, &reader->job))
        destroy(reader);
}

/* The database may also hold other events, which the event log has dropped but not yet deleted. */
static const struct fleet_event *next_of_page(struct event_reader *reader)
{
    while (reader->given < reader->page.count) {
        const struct fleet_event *event = reader->page.events[reader->given++];
        if (fleet_event_is_by_user(event))
            return event;
    }
    return NULL;
}

static const struct fleet_event *next_in_memory(const struct event_log *events,
                                                const struct event_range *left)
{
    size_t first = event_log_after(events, left->after);
    size_t end = left->before ? event_log_after(events, left->before - 1) : 0;
    return first < end ? event_log_at(events, left->newest_first ? end - 1 : first) : NULL;
}

static enum event_reading ask_archive(struct event_reader *reader, const struct event_range *range,
                                      struct error *err)
{
    if (api_check_ready(reader->request->api, err) < 0) /* The pool may be gone. */
        return READING_FAILED;
    event_page_fini(&reader->page);
    reader->given = 0;
    reader->asked = *range;
    reader->busy = true;
    reader->job = (struct job){.work = fetch, .done = fetched};
    pool_submit(reader->archive->pool, &reader->job);
    return READING_WAITS;
}

enum event_reading event_reader_next(struct event_reader *reader, const struct fleet_event **event,
                                     struct error *err)
{
    if (reader->busy)
        return READING_WAITS;
    if (reader->failed) {
        error_as(err, ERROR_UNAVAILABLE, "cannot read the older events: %s", reader->err.text);
        return READING_FAILED;
    }
    if ((*event = next_of_page(reader)))
        return READING_EVENT;

    const struct event_log *events = core_events(reader->request->core);
    struct event_range archived = reader->left;
    if (archived.after < events->expired_seq)
        archived.after = events->expired_seq;
    if (archived.before > events->archived_seq)
        archived.before = events->archived_seq + 1;
    *event = next_in_memory(events, &reader->left);
    if (archived.after + 1 < archived.before && !(*event && archived.newest_first))
        return ask_archive(reader, &archived, err);
    if (!*event)
        return READING_END;
    pass(&reader->left, (*event)->seq);
    return READING_EVENT;
}

void event_reader_seek(struct event_reader *reader, uint64_t seq)
{
    reader->given = reader->page.count;
    pass(&reader->left, seq);
}
