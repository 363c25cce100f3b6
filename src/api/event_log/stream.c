/* The event log as server-sent events. A stream holds only its place, so it has no queue to fill,
 * and one that falls behind what is kept is told so. */
#include <inttypes.h>
#include <stdlib.h>

#include "api/event_log/filter.h"
#include "api/event_log/reader.h"
#include "core/plan.h"
#include "sys/clock.h"

#define STREAMS_SHARE 4 /* One connection in so many may stream; the rest are for requests. */
#define KEEPALIVE_MS (15 * SECOND_MS)
#define PART_BYTES_ENOUGH ((size_t)16 * 1024)
#define PART_EVENTS_MAX 2000 /* Looked at, whether or not they match. */

struct follower {
    struct request *request;
    char *token_sha256; /* Not the user's name, which a new user may take. */
    struct event_reader *reader;
    uint64_t after;
    uint64_t warned_until; /* It knows that events up to this seq may be missing. */
    bool owes_keepalive;
    struct event *keepalive;
    struct list link;
};

static void report_gap(struct follower *follower, const char *why, uint64_t resume_after,
                       struct buf *out)
{
    buf_printf(out,
               "event: gap\nid: %" PRIu64 "\ndata: {\"after\":%" PRIu64 ",\"message\":\"%s\"}\n\n",
               resume_after, follower->after, why);
    follower->after = resume_after;
}

static void wake(struct request *request)
{
    http_stream_wake(request->exchange);
}

static void begin_reading(struct follower *follower, const struct journal *journal, struct buf *out)
{
    if (follower->after >= journal->next_seq)
        report_gap(follower, "this controller has no such event; its data may have been restored",
                   journal->next_seq - 1, out);
    else if (follower->after == 0) /* It asked for whatever is kept. */
        follower->warned_until = journal_whole_after(journal);
    const struct event_range range = {.after = follower->after, .before = UINT64_MAX};
    follower->reader = event_reader_new(follower->request, &range, wake);
}

/* The older events that are kept lie scattered, and one warning covers all the gaps among them. */
static void check_gap(struct follower *follower, const struct journal *journal, uint64_t next_seq,
                      struct buf *out)
{
    uint64_t after = follower->after, whole_after = journal_whole_after(journal);
    if (next_seq == after + 1 || after >= whole_after || after < follower->warned_until)
        return;
    report_gap(follower, "the events that came next are no longer kept", next_seq - 1, out);
    follower->warned_until = whole_after;
}

static void write_event(const struct happening *event, struct buf *out)
{
    buf_printf(out, "id: %" PRIu64 "\ndata: ", event->seq);
    answer_with(out, happening_json(event));
    buf_add_char(out, '\n');
}

static bool next_part(void *context, struct buf *out)
{
    struct follower *follower = context;
    const struct core *core = follower->request->core;
    const struct journal *journal = &core->journal;
    if (!user_authenticate(&core->fleet, follower->token_sha256))
        return false;
    if (!follower->reader)
        begin_reading(follower, journal, out);

    struct event_filter filter = event_filter_of(follower->request);
    enum event_reading reading = READING_EVENT;
    for (size_t i = 0; i < PART_EVENTS_MAX && out->length < PART_BYTES_ENOUGH; i++) {
        struct error ignored; /* The stream ends, and its client resumes. */
        const struct happening *event;
        reading = event_reader_next(follower->reader, &event, &ignored);
        if (reading != READING_EVENT)
            break;
        check_gap(follower, journal, event->seq, out);
        if (event_filter_allows(&filter, event))
            write_event(event, out);
        follower->after = event->seq;
    }
    /* The id lets a client resume from here even if it has seen no event. With more to look at,
     * an empty part would pause the stream. */
    if (out->length == 0 && (follower->owes_keepalive || reading == READING_EVENT))
        buf_printf(out, ": keepalive\nid: %" PRIu64 "\n\n", follower->after);
    follower->owes_keepalive = false;
    return reading != READING_FAILED;
}

static void keep_alive(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct follower *follower = context;
    follower->owes_keepalive = true;
    http_stream_wake(follower->request->exchange);
}

static void follower_free(void *context)
{
    struct follower *follower = context;
    follower->request->api->follower_count--;
    list_remove(&follower->link);
    event_reader_free(follower->reader);
    event_free(follower->keepalive);
    free(follower->token_sha256);
    free(follower);
}

static int read_start(const struct request *request, uint64_t *after, struct error *err)
{
    /* A browser that reconnects sends the header along with its first URL. */
    const char *header = http_header(request->exchange, "Last-Event-ID");
    const char *parameter = json_get_text(request->query, "after");
    *after = request->core->journal.next_seq - 1;
    if (header && header[0])
        return event_read_seq("Last-Event-ID", header, after, err);
    return parameter ? event_read_seq("after", parameter, after, err) : 0;
}

int events_stream(struct request *request, struct error *err)
{
    struct api *api = request->api;
    const struct entry *user;
    uint64_t after;
    if (read_start(request, &after, err) < 0)
        return -1;
    if (api->follower_count >= api->config.connections_max / STREAMS_SHARE)
        return error_as(err, ERROR_UNAVAILABLE,
                        "%zu event streams are open already; close one, or poll /api/v1/events",
                        api->follower_count);
    if (!api_authorize(api, request->exchange, request->route, &user))
        return 0;

    struct follower *follower = NEW(struct follower);
    *follower = (struct follower){
        .request = request,
        .token_sha256 = xstrdup(json_get_text(user->body, "token_sha256")),
        .after = after,
        .owes_keepalive = true,
        .keepalive = event_new(api->config.loop, -1, EV_PERSIST, keep_alive, follower),
    };
    struct timeval period = clock_timeval(KEEPALIVE_MS);
    evtimer_add(follower->keepalive, &period);
    list_append(&api->followers, &follower->link);
    api->follower_count++;
    request_keep(request, follower, follower_free);
    http_reply_stream(request->exchange, "text/event-stream", next_part, follower);
    return 0;
}

void api_notice_events(struct api *api)
{
    uint64_t next_seq = api->config.core->journal.next_seq;
    if (api->noticed_seq == next_seq)
        return;
    api->noticed_seq = next_seq;
    LIST_EACH(link, &api->followers)
        http_stream_wake(CONTAINER_OF(link, struct follower, link)->request->exchange);
}
