/* The event log, page by page. A cursor is the number of the last event given. */
#include "api/event_log/filter.h"

#include <inttypes.h>
#include <stdlib.h>

#include "api/event_log/reader.h"
#include "api/event_log/stream.h"
#include "api/frame/input.h"
#include "api/frame/page.h"
#include "api/frame/slice.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"

/* How many filters' counts of archived events are cached. A full cache is emptied. */
#define TOTALS_REMEMBERED_MAX 64

static char *cursor_of(const struct fleet_event *event)
{
    return xasprintf("%" PRIu64, event->seq);
}

struct event_list {
    struct page page;
    struct event_reader *reader;
    bool newest_first;
    uint64_t cursor;

    /* To count the matches in the archive takes a reading of all of it. So the count is remembered,
     * and a later page, or the same request again, reads only what it shows. */
    uint64_t archived_seq; /* The event log's, when the list began. */
    char *total_key;
    int64_t known_total; /* -1 if it is being counted. */
    size_t counted;
};

static void event_list_free(void *context)
{
    struct event_list *list = context;
    event_reader_free(list->reader);
    free(list->page.last);
    free(list->total_key);
    free(list);
}

/* A text that every matching event holds, by which the database can pass over most others. */
static const char *needle_of(const struct event_filter *filter)
{
    const char *const needles[] = {filter->entity, filter->scope.subcloud, filter->type};
    for (size_t i = 0; i < ARRAY_LEN(needles); i++) {
        if (needles[i])
            return needles[i];
    }
    return filter->user;
}

/* All that the number of archived matches depends on. To be freed. */
static char *total_key_of(const struct request *request)
{
    const struct core *core = request->core;
    char *filters = list_key(request);
    char *key = xasprintf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %s", core_events(core)->expired_seq,
                          core_events(core)->archived_seq,
                          request->selector ? core_fleet(core)->revision : 0, filters);
    free(filters);
    return key;
}

static struct event_list *begin_list(struct request *request, const char *needle, struct buf *out,
                                     struct error *err)
{
    struct event_range range = {
        .before = UINT64_MAX,
        .newest_first = text_equal(json_get_text(request->query, "order"), "desc"),
        .needle = needle,
    };
    const char *after = json_get_text_or(request->query, "after", "0");
    const char *cursor = json_get_text_or(request->query, "cursor", "");
    uint64_t last = range.newest_first ? UINT64_MAX : 0;
    if (event_read_seq("after", after, &range.after, err) < 0 ||
        (cursor[0] && event_read_seq("cursor", cursor, &last, err) < 0))
        return NULL;

    const struct resources *resources = request->api->resources;
    struct event_list *list = request_keep(request, NEW(struct event_list), event_list_free);
    *list = (struct event_list){.newest_first = range.newest_first,
                                .cursor = last,
                                .archived_seq = core_events(request->core)->archived_seq,
                                .total_key = total_key_of(request)};
    list->known_total = json_get_int(resources->archive_totals, list->total_key, -1);
    page_begin(&list->page, request, out);
    page_recall_total(&list->page, request);
    if (list->page.knows_total && range.newest_first)
        range.before = last;
    else if (list->page.knows_total && last > range.after)
        range.after = last;
    list->reader = event_reader_new(request, &resources->archive, &range, request_resume);
    return list;
}

static void offer(struct event_list *list, struct event_filter *filter,
                  const struct fleet_event *event)
{
    bool is_ahead = list->newest_first ? event->seq < list->cursor : event->seq > list->cursor;
    bool is_archived = event->seq <= list->archived_seq;
    bool may_skip = is_archived && list->known_total >= 0 && !list->page.knows_total;
    if (may_skip && !is_ahead && list->cursor <= list->archived_seq) {
        event_reader_seek(list->reader, list->cursor);
    } else if (may_skip && (!is_ahead || list->page.more)) {
        event_reader_seek(list->reader, list->newest_first ? 0 : list->archived_seq);
    } else if (event_filter_allows(filter, event)) {
        list->counted += is_archived;
        if (page_offer(&list->page, is_ahead))
            page_add(&list->page, fleet_event_json(event), cursor_of(event));
    }
}

static int end_list(struct request *request, struct event_list *list)
{
    struct resources *resources = request->api->resources;
    if (list->page.knows_total)
        return page_end(&list->page);
    if (list->known_total >= 0) {
        list->page.total = list->page.total - list->counted + (size_t)list->known_total;
    } else {
        if (!resources->archive_totals ||
            json_object_size(resources->archive_totals) >= TOTALS_REMEMBERED_MAX) {
            json_decref(resources->archive_totals);
            resources->archive_totals = json_object();
        }
        json_put_int(resources->archive_totals, list->total_key, (int64_t)list->counted);
    }
    page_remember_total(&list->page, request);
    return page_end(&list->page);
}

static int list_events(struct request *request, struct buf *out, struct error *err)
{
    struct event_filter filter = event_filter_of(request);
    struct event_list *list =
        request->progress ? request->progress : begin_list(request, needle_of(&filter), out, err);
    if (!list)
        return -1;
    do {
        const struct fleet_event *event;
        switch (event_reader_next(list->reader, &event, err)) {
        case READING_END:
            return end_list(request, list);
        case READING_WAITS:
            return ANSWER_WAITS;
        case READING_FAILED:
            return -1;
        case READING_EVENT:
            offer(list, &filter, event);
            break;
        }
        if (page_is_complete(&list->page))
            return end_list(request, list);
    } while (!slice_is_over(request));
    return ANSWER_UNFINISHED;
}

static int open_stream(struct request *request, struct error *err)
{
    return event_streams_open(request->api->resources->streams, request, err);
}

static const char *const orders[] = {"asc", "desc", NULL};

static const struct field query[] = {
    {.name = "order", .type = FIELD_WORD, .words = orders}, /* The stream takes all but this. */
    SELECT_PARAMETER,
    {.name = "subcloud", .type = FIELD_TEXT},
    {.name = "type", .type = FIELD_TEXT},
    {.name = "entity", .type = FIELD_TEXT},
    {.name = "user", .type = FIELD_TEXT},
    {.name = "after", .type = FIELD_TEXT},
    {0},
};

const struct route event_routes[] = {
    {"GET", "/api/v1/events", ROLE_READER, .query = query, .paged = true, .answer = list_events},
    {"GET", "/api/v1/events/stream", ROLE_READER, .query = query + 1, .stream = open_stream},
    {0},
};
