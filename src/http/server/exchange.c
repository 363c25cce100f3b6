/* One request, from its head to the end of its reply. */
#include "http/server/exchange.h"

#include <assert.h>
#include <stdlib.h>

#include "http/server/exchange_driver.h"
#include "http/server/form.h"
#include "http/server/head.h"
#include "sys/clock.h"

/* How long a handler may take to reply, as when a change waits its turn. The client then gets a
 * 504, though the change may still be made. */
#define ANSWER_TIMEOUT_MS (5 * MINUTE_MS)

/* How long a client may take to read a reply, or each block of a stream. Its connection is then
 * closed, so that a slow reader does not keep the reply's memory. */
#define SEND_TIMEOUT_MS (2 * MINUTE_MS)
#define STREAM_BLOCK_BYTES ((size_t)32 * 1024)

struct exchange_driver {
    const struct http_server_config *config;
    struct http_connections *connections;
    bool loopback_names_only;
    bool stopping;
    struct list suspended; /* The exchanges in EXCHANGE_SUSPENDED. */
};

enum exchange_state {
    EXCHANGE_SCREENING,
    EXCHANGE_RECEIVING,
    EXCHANGE_ANSWERING,
    EXCHANGE_SUSPENDED, /* The handler will reply later. */
    EXCHANGE_SENDING,
};

struct http_exchange {
    struct exchange_driver *driver;
    struct http_connection *connection;
    struct MHD_Connection *mhd;
    const char *method, *path;
    enum exchange_state state;

    struct http_receiver receiver;
    struct http_form *form; /* While a body in parts arrives. */
    size_t received_bytes;
    bool paused; /* Suspended in the middle of its body. */

    struct list link;              /* Among the driver's suspended exchanges. */
    struct event *answer_deadline; /* NULL unless it has been among them. */

    unsigned status;
    struct MHD_Response *response;
    struct http_stream stream; /* Zeroed for any other reply. */
};

const char *http_method(const struct http_exchange *exchange)
{
    return exchange->method;
}

const char *http_path(const struct http_exchange *exchange)
{
    return exchange->path;
}

const char *http_header(const struct http_exchange *exchange, const char *name)
{
    return http_head_header(exchange->mhd, name);
}

size_t http_body_length(const struct http_exchange *exchange)
{
    return http_head_body_length(exchange->mhd);
}

json_t *http_query(const struct http_exchange *exchange, struct error *err)
{
    return http_head_query(exchange->mhd, err);
}

void *http_context(const struct http_exchange *exchange)
{
    return exchange->driver->config->context;
}

const char *http_status_text(unsigned status)
{
    return MHD_get_reason_phrase_for(status);
}

static void resume(struct http_exchange *exchange)
{
    MHD_resume_connection(exchange->mhd);
    http_connections_wake(exchange->driver->connections);
}

/* Takes over `response`, which must be the exchange's first. */
static void respond(struct http_exchange *exchange, unsigned status, const char *content_type,
                    struct MHD_Response *response)
{
    assert(response && !exchange->response);
    exchange->status = status;
    exchange->response = response;
    http_reply_header(exchange, "Content-Type", content_type);
    http_reply_header(exchange, "Cache-Control", "no-store");
    http_reply_header(exchange, "X-Content-Type-Options", "nosniff");
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
        http_reply_header(exchange, "Retry-After", "1");

    if (exchange->state == EXCHANGE_SUSPENDED) {
        exchange->state = EXCHANGE_ANSWERING;
        list_remove(&exchange->link);
        evtimer_del(exchange->answer_deadline);
        http_connection_protect(exchange->connection, exchange->receiver.authenticated);
        resume(exchange);
    }
}

void http_reply(struct http_exchange *exchange, unsigned status, const char *content_type,
                struct buf *body)
{
    if (exchange->response) {
        buf_fini(body);
        return;
    }
    size_t length = body->length;
    respond(exchange, status, content_type,
            MHD_create_response_from_buffer_with_free_callback(length, buf_take(body), free));
}

void http_reply_header(struct http_exchange *exchange, const char *name, const char *value)
{
    if (exchange->state != EXCHANGE_SENDING)
        MHD_add_response_header(exchange->response, name, value);
}

void http_close_if_stalled(struct http_exchange *exchange)
{
    if (http_connection_is_stalled(exchange->connection))
        http_connection_drop(exchange->connection);
}

void http_reply_error(struct http_exchange *exchange, unsigned status, const struct error *err)
{
    const struct http_server_config *config = exchange->driver->config;
    if (config->refuse) {
        config->refuse(exchange, status, err);
        return;
    }
    json_t *problem = json_object();
    json_put_text(problem, "title", http_status_text(status));
    json_put_int(problem, "status", status);
    json_put_text(problem, "detail", err->text);
    if (err->pointer[0])
        json_put_text(problem, "pointer", err->pointer);

    struct buf body = {0};
    json_write(&body, problem);
    buf_add_char(&body, '\n');
    json_decref(problem);
    http_reply(exchange, status, "application/problem+json", &body);
}

void http_refuse(struct http_exchange *exchange, unsigned status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    struct error err;
    error_set(&err, "%s", text);
    free(text);
    http_reply_error(exchange, status, &err);
}

static ssize_t read_stream(void *argument, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct http_exchange *exchange = argument;
    struct http_stream *stream = &exchange->stream;
    if (http_connection_is_dropped(exchange->connection))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    http_connection_set_deadline(exchange->connection, SEND_TIMEOUT_MS);
    stream->ended |= exchange->driver->stopping;

    size_t length = http_stream_read(stream, out, room);
    if (length > 0)
        return (ssize_t)length;
    if (stream->ended)
        return stream->partial ? MHD_CONTENT_READER_END_WITH_ERROR
                               : MHD_CONTENT_READER_END_OF_STREAM;
    http_connection_park(exchange->connection);
    return 0;
}

void http_reply_stream(struct http_exchange *exchange, const char *content_type,
                       http_source *source, void *context)
{
    if (exchange->response)
        return; /* Only the first reply counts. */
    exchange->stream = (struct http_stream){.source = source, .context = context};
    respond(exchange, MHD_HTTP_OK, content_type,
            MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream,
                                              exchange, NULL));
    http_reply_header(exchange, "X-Accel-Buffering", "no"); /* For a proxy in between. */
}

void http_stream_wake(struct http_exchange *exchange)
{
    http_connection_unpark(exchange->connection);
}

void http_stream_mark_partial(struct http_exchange *exchange, bool partial)
{
    exchange->stream.partial = partial;
}

static void refuse_long_body(struct http_exchange *exchange)
{
    if (exchange->receiver.body_bytes_max == 0)
        http_refuse(exchange, MHD_HTTP_BAD_REQUEST, "this request takes no body");
    else
        http_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                    "the body is longer than the %s that this request may have",
                    count_of(exchange->receiver.body_bytes_max, "byte").text);
}

static void refuse_malformed_form(struct http_exchange *exchange)
{
    http_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                "the body is not a whole " HTTP_FORM_TYPE " document with a name on each part");
}

static bool take_form_piece(void *context, const char *new_part, const char *data, size_t length)
{
    struct http_exchange *exchange = context;
    if (exchange->response)
        return false;
    if (new_part)
        exchange->receiver.part(exchange->receiver.context, new_part);
    if (!exchange->response)
        exchange->receiver.data(exchange->receiver.context, data, length);
    return true;
}

static bool begin_form(struct http_exchange *exchange)
{
    exchange->form = http_form_new(exchange->mhd, take_form_piece, exchange);
    if (!exchange->form)
        http_refuse(exchange, MHD_HTTP_BAD_REQUEST,
                    "this request needs a body of the type " HTTP_FORM_TYPE ", with a boundary");
    return exchange->form != NULL;
}

static void end_form(struct http_exchange *exchange)
{
    bool whole = http_form_finish(exchange->form);
    exchange->form = NULL;
    if (!whole)
        refuse_malformed_form(exchange);
}

void http_accept(struct http_exchange *exchange, const struct http_receiver *receiver)
{
    exchange->receiver = *receiver;
    http_connection_protect(exchange->connection, receiver->authenticated);
    size_t length = http_body_length(exchange);
    if (length != SIZE_MAX && length > receiver->body_bytes_max) {
        refuse_long_body(exchange);
        return;
    }
    if (receiver->part && !begin_form(exchange))
        return;
    exchange->state = EXCHANGE_RECEIVING;
    http_connection_set_deadline(exchange->connection, receiver->body_timeout_ms);
}

void http_pause(struct http_exchange *exchange)
{
    if (!exchange->paused)
        MHD_suspend_connection(exchange->mhd);
    exchange->paused = true;
}

void http_resume(struct http_exchange *exchange)
{
    if (!exchange->paused)
        return;
    exchange->paused = false;
    resume(exchange);
}

static enum MHD_Result send_reply(struct http_exchange *exchange)
{
    assert(exchange->response);
    exchange->state = EXCHANGE_SENDING;
    http_connection_set_deadline(exchange->connection, SEND_TIMEOUT_MS);
    if (!exchange->stream.source)
        http_connection_await_reading(exchange->connection);
    return MHD_queue_response(exchange->mhd, exchange->status, exchange->response);
}

static enum MHD_Result begin(struct http_exchange *exchange)
{
    const struct http_server_config *config = exchange->driver->config;
    struct error err;
    unsigned refusal = http_head_screen(exchange->mhd, exchange->driver->loopback_names_only, &err);
    if (refusal)
        http_reply_error(exchange, refusal, &err);
    else
        config->on_request(config->context, exchange);
    if (exchange->state == EXCHANGE_RECEIVING)
        return MHD_YES;
    /* A reply this early ends the connection. */
    http_connection_linger_on_close(exchange->connection);
    return send_reply(exchange);
}

/* libmicrohttpd cannot reply in the middle of a body, so after a refusal the rest is discarded. */
static void receive(struct http_exchange *exchange, const char *data, size_t length)
{
    if (exchange->response)
        return;
    if (length > exchange->receiver.body_bytes_max - exchange->received_bytes) {
        refuse_long_body(exchange);
        return;
    }
    exchange->received_bytes += length;
    if (!exchange->form)
        exchange->receiver.data(exchange->receiver.context, data, length);
    else if (!http_form_feed(exchange->form, data, length))
        refuse_malformed_form(exchange);
}

static void answer_is_overdue(evutil_socket_t fd, short what, void *exchange)
{
    (void)fd, (void)what;
    http_refuse(exchange, MHD_HTTP_GATEWAY_TIMEOUT,
                "the request is taking too long and may yet take effect; look before you "
                "repeat it");
}

/* The handler will reply later. Until then the connection is neither timed out nor dropped. */
static void await_answer(struct http_exchange *exchange)
{
    struct exchange_driver *driver = exchange->driver;
    exchange->state = EXCHANGE_SUSPENDED;
    list_append(&driver->suspended, &exchange->link);
    if (!exchange->answer_deadline)
        exchange->answer_deadline = evtimer_new(driver->config->loop, answer_is_overdue, exchange);
    struct timeval timeout = clock_timeval(ANSWER_TIMEOUT_MS);
    evtimer_add(exchange->answer_deadline, &timeout);
    http_connection_clear_deadline(exchange->connection);
    http_connection_protect(exchange->connection, true);
    MHD_suspend_connection(exchange->mhd);
}

/* Called when the body is complete, and again when a suspended connection resumes. */
static enum MHD_Result answer(struct http_exchange *exchange)
{
    exchange->state = EXCHANGE_ANSWERING;
    end_form(exchange);
    if (!exchange->response) {
        if (exchange->driver->stopping || http_connection_is_dropped(exchange->connection))
            return MHD_NO; /* Start no work whose outcome nobody could learn. */
        exchange->receiver.complete(exchange->receiver.context);
    }
    if (exchange->response)
        return send_reply(exchange);
    await_answer(exchange);
    return MHD_YES;
}

enum MHD_Result exchange_driver_advance(void *driver, struct MHD_Connection *mhd, const char *path,
                                        const char *method, const char *version, const char *data,
                                        size_t *length, void **slot)
{
    (void)version;
    struct http_exchange *exchange = *slot;
    if (!exchange) {
        exchange = *slot = NEW(struct http_exchange);
        exchange->connection =
            MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
        exchange->driver = driver;
        exchange->mhd = mhd;
        exchange->method = method;
        exchange->path = path;
        return begin(exchange);
    }
    if (*length == 0)
        return answer(exchange);
    receive(exchange, data, *length);
    *length = 0;
    return MHD_YES;
}

void exchange_driver_end(void *driver, struct MHD_Connection *mhd, void **slot,
                         enum MHD_RequestTerminationCode why)
{
    (void)mhd, (void)why;
    struct http_exchange *exchange = *slot;
    *slot = NULL;
    http_connections_wake(((struct exchange_driver *)driver)->connections);
    if (!exchange)
        return;
    if (exchange->receiver.ended)
        exchange->receiver.ended(exchange->receiver.context);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    list_remove(&exchange->link);
    if (exchange->answer_deadline)
        event_free(exchange->answer_deadline);
    http_form_finish(exchange->form);
    http_stream_fini(&exchange->stream);
    http_connection_await_request(exchange->connection);
    free(exchange);
}

struct exchange_driver *exchange_driver_new(const struct http_server_config *config,
                                            struct http_connections *connections,
                                            bool loopback_names_only)
{
    struct exchange_driver *driver = NEW(struct exchange_driver);
    driver->config = config;
    driver->connections = connections;
    driver->loopback_names_only = loopback_names_only;
    list_init(&driver->suspended);
    return driver;
}

void exchange_driver_stop(struct exchange_driver *driver)
{
    driver->stopping = true;
    for (struct list *link; (link = list_pop(&driver->suspended));)
        http_refuse(CONTAINER_OF(link, struct http_exchange, link), MHD_HTTP_SERVICE_UNAVAILABLE,
                    "the server stopped before it could answer");
    http_connections_unpark_all(driver->connections);
}

void exchange_driver_free(struct exchange_driver *driver)
{
    free(driver);
}
