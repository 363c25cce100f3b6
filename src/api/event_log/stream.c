#include "api/event_log/stream.h"

#include <inttypes.h>
#include <stdlib.h>

#include "api/event_log/filter.h"
#include "api/frame/access.h"
#include "api/frame/slice.h"
#include "core/plan.h"
#include "sys/clock.h"

/* One connection in so many may stream, which leaves the rest to requests. Further streams get 503.
 */
#define STREAMS_SHARE 4

/* Well within the minute of silence after which `muster event list --follow` reconnects. */
#define KEEPALIVE_MS (15 * SECOND_MS)

/* All that waits in memory for a client that reads nothing. The next part is made once it is sent.
 */
#define PART_BYTES_ENOUGH ((size_t)16 * 1024)

struct event_streams {
    const struct archive_source *archive;
    struct list open;
    size_t count;
    uint64_t noticed_seq;
};

struct event_stream {
    struct event_streams *streams;
    struct request *request;
    char *token_sha256; /* Names the user, whose name a new user may take. */
    struct event_reader *reader;
    uint64_t after;
    uint64_t warned_until; /* The client knows that events up to this seq may be missing. */
    bool owes_keepalive;
    struct event *keepalive;
    struct event *next_turn; /* For a part that this turn has no time for. */
    struct list link;
};

static void report_gap(struct event_stream *stream, const char *why, uint64_t resume_after,
                       struct buf *out)
{
    buf_printf(out,
               "event: gap\nid: %" PRIu64 "\ndata: {\"after\":%" PRIu64 ",\"message\":\"%s\"}\n\n",
               resume_after, stream->after, why);
    stream->after = resume_after;
}

static void wake(struct request *request)
{
    http_stream_wake(request->exchange);
}

static void begin_reading(struct event_stream *stream, const struct event_log *events,
                          struct buf *out)
{
    if (stream->after >= events->next_seq)
        report_gap(stream, "this controller has no such event; its data may have been restored",
                   events->next_seq - 1, out);
    else if (stream->after == 0) /* The client asked for whatever is kept. */
        stream->warned_until = event_log_whole_after(events);
    const struct event_range range = {.after = stream->after, .before = UINT64_MAX};
    stream->reader = event_reader_new(stream->request, stream->streams->archive, &range, wake);
}

/* The older events that are kept lie scattered, and one warning covers all the gaps among them. */
static void check_gap(struct event_stream *stream, const struct event_log *events,
                      uint64_t next_seq, struct buf *out)
{
    uint64_t after = stream->after, whole_after = event_log_whole_after(events);
    if (next_seq == after + 1 || after >= whole_after || after < stream->warned_until)
        return;
    report_gap(stream, "the events that came next are no longer kept", next_seq - 1, out);
    stream->warned_until = whole_after;
}

static void write_event(const struct fleet_event *event, struct buf *out)
{
    buf_printf(out, "id: %" PRIu64 "\ndata: ", event->seq);
    answer_with(out, fleet_event_json(event));
    buf_add_char(out, '\n');
}

static void try_next_turn(struct event_stream *stream)
{
    evtimer_add(stream->next_turn, &(struct timeval){0});
}

static bool write_part(struct event_stream *stream, struct buf *out)
{
    const struct core *core = stream->request->core;
    const struct event_log *events = core_events(core);
    if (!user_authenticate(core_fleet(core), stream->token_sha256))
        return false;
    if (!stream->reader)
        begin_reading(stream, events, out);

    struct event_filter filter = event_filter_of(stream->request);
    enum event_reading reading = READING_EVENT;
    do {
        struct error ignored; /* The stream ends, and its client resumes. */
        const struct fleet_event *event;
        reading = event_reader_next(stream->reader, &event, &ignored);
        if (reading != READING_EVENT)
            break;
        check_gap(stream, events, event->seq, out);
        if (event_filter_allows(&filter, event))
            write_event(event, out);
        stream->after = event->seq;
    } while (out->length < PART_BYTES_ENOUGH && !slice_is_over(stream->request));
    /* The id lets a client resume from here even if it has seen no event. */
    if (out->length == 0 && stream->owes_keepalive)
        buf_printf(out, ": keepalive\nid: %" PRIu64 "\n\n", stream->after);
    if (out->length == 0 && reading == READING_EVENT)
        try_next_turn(stream);
    stream->owes_keepalive = false;
    return reading != READING_FAILED;
}

static bool next_part(void *context, struct buf *out)
{
    struct event_stream *stream = context;
    if (slices_are_spent(stream->request->api)) {
        try_next_turn(stream);
        return true;
    }
    slice_begin(stream->request);
    bool goes_on = write_part(stream, out);
    slice_end(stream->request);
    return goes_on;
}

static void on_next_turn(evutil_socket_t fd, short what, void *request)
{
    (void)fd, (void)what;
    wake(request);
}

static void keep_alive(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct event_stream *stream = context;
    stream->owes_keepalive = true;
    http_stream_wake(stream->request->exchange);
}

static void stream_free(void *context)
{
    struct event_stream *stream = context;
    stream->streams->count--;
    list_remove(&stream->link);
    event_reader_free(stream->reader);
    event_free(stream->keepalive);
    event_free(stream->next_turn);
    free(stream->token_sha256);
    free(stream);
}

static int read_start(const struct request *request, uint64_t *after, struct error *err)
{
    /* A browser that reconnects sends the header along with its first URL. */
    const char *header = http_header(request->exchange, "Last-Event-ID");
    const char *parameter = json_get_text(request->query, "after");
    *after = core_events(request->core)->next_seq - 1;
    if (header && header[0])
        return event_read_seq("Last-Event-ID", header, after, err);
    return parameter ? event_read_seq("after", parameter, after, err) : 0;
}

int event_streams_open(struct event_streams *streams, struct request *request, struct error *err)
{
    struct api *api = request->api;
    const struct entry *user;
    uint64_t after;
    if (read_start(request, &after, err) < 0)
        return -1;
    if (streams->count >= api->connections_max / STREAMS_SHARE)
        return error_as(err, ERROR_UNAVAILABLE,
                        "%zu event streams are open already; close one, or poll /api/v1/events",
                        streams->count);
    if (!api_authorize(api, request->exchange, request->route, &user))
        return 0;

    struct event_stream *stream = NEW(struct event_stream);
    *stream = (struct event_stream){
        .streams = streams,
        .request = request,
        .token_sha256 = xstrdup(json_get_text(user->body, "token_sha256")),
        .after = after,
        .owes_keepalive = true,
        .keepalive = event_new(api->loop, -1, EV_PERSIST, keep_alive, stream),
        .next_turn = evtimer_new(api->loop, on_next_turn, request),
    };
    struct timeval period = clock_timeval(KEEPALIVE_MS);
    evtimer_add(stream->keepalive, &period);
    list_append(&streams->open, &stream->link);
    streams->count++;
    request_keep(request, stream, stream_free);
    http_reply_stream(request->exchange, "text/event-stream", next_part, stream);
    return 0;
}

void event_streams_notice(struct event_streams *streams, const struct core *core)
{
    uint64_t next_seq = core_events(core)->next_seq;
    if (streams->noticed_seq == next_seq)
        return;
    streams->noticed_seq = next_seq;
    LIST_EACH(link, &streams->open)
        http_stream_wake(CONTAINER_OF(link, struct event_stream, link)->request->exchange);
}

size_t event_streams_count(const struct event_streams *streams)
{
    return streams->count;
}

struct event_streams *event_streams_new(const struct archive_source *archive)
{
    struct event_streams *streams = NEW(struct event_streams);
    streams->archive = archive;
    list_init(&streams->open);
    return streams;
}

void event_streams_free(struct event_streams *streams)
{
    free(streams);
}
