/* The event log, page by page. A cursor is the number of the last event given. */
#include "api/events.h"

#include <inttypes.h>
#include <stdlib.h>

#include "api/input.h"
#include "api/page.h"
#include "api/slice.h"

struct event_filter event_filter_of(const struct request *request)
{
    return (struct event_filter){.scope = scope_of(request),
                                 .type = json_get_text(request->query, "type"),
                                 .entity = json_get_text(request->query, "entity"),
                                 .user = json_get_text(request->query, "user")};
}

bool event_filter_allows(struct event_filter *filter, const struct happening *event)
{
    return (!filter->type || text_equal(event->type, filter->type)) &&
           (!filter->entity || text_equal(event->entity, filter->entity)) &&
           (!filter->user || text_equal(event->user, filter->user)) &&
           scope_holds(&filter->scope, event->entity);
}

int event_read_seq(const char *what, const char *text, uint64_t *seq, struct error *err)
{
    int64_t number;
    if (text_to_count(text, 0, INT64_MAX, &number, err) < 0)
        return error_invalid(err, "%s must be the seq of an event, not \"%.40s\"", what, text);
    *seq = (uint64_t)number;
    return 0;
}

static char *cursor_of(const struct happening *event)
{
    return xasprintf("%" PRIu64, event->seq);
}

static int list(struct request *request, struct buf *out, struct error *err)
{
    const struct journal *journal = &request->core->journal;
    bool newest_first = text_equal(json_get_text(request->query, "order"), "desc");
    const char *cursor = json_get_text_or(request->query, "cursor", "");
    uint64_t after = 0, last = newest_first ? UINT64_MAX : 0;
    if (event_read_seq("after", json_get_text_or(request->query, "after", "0"), &after, err) < 0 ||
        (cursor[0] && event_read_seq("cursor", cursor, &last, err) < 0))
        return -1;

    struct event_filter filter = event_filter_of(request);
    struct page *page = page_resume(request, out);
    size_t first = journal_after(journal, after), end = journal->count;
    if (page->paused_at && newest_first)
        end = journal_after(journal, strtoull(page->paused_at, NULL, 10) - 1);
    else if (page->paused_at)
        first = journal_after(journal, strtoull(page->paused_at, NULL, 10));

    while (first < end) {
        const struct happening *event = journal_at(journal, newest_first ? --end : first++);
        if (event_filter_allows(&filter, event) &&
            page_offer(page, newest_first ? event->seq < last : event->seq > last))
            page_add(page, happening_json(event), cursor_of(event));
        if (slice_is_over(request)) {
            free(page->paused_at);
            page->paused_at = cursor_of(event);
            return ANSWER_UNFINISHED;
        }
    }
    return page_end(page);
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
    {"GET", "/api/v1/events", ROLE_READER, .query = query, .paged = true, .answer = list},
    {"GET", "/api/v1/events/stream", ROLE_READER, .query = query + 1, .stream = events_stream},
    {0},
};
