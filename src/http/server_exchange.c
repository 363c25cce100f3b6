/* One request, from its head to the end of its reply. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "http/server_private.h"

#define ANSWER_TIMEOUT_MS (5 * MINUTE_MS)

void exchange_respond(struct http_exchange *exchange, unsigned status, const char *content_type,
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
        MHD_resume_connection(exchange->mhd);
        server_wake(exchange->connection->server);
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
    exchange_respond(
        exchange, status, content_type,
        MHD_create_response_from_buffer_with_free_callback(length, buf_take(body), free));
}

void http_reply_header(struct http_exchange *exchange, const char *name, const char *value)
{
    if (exchange->state != EXCHANGE_SENDING)
        MHD_add_response_header(exchange->response, name, value);
}

void *http_context(const struct http_exchange *exchange)
{
    return exchange->connection->server->config.context;
}

const char *http_status_text(unsigned status)
{
    return MHD_get_reason_phrase_for(status);
}

void http_reply_error(struct http_exchange *exchange, unsigned status, const struct error *err)
{
    const struct http_server_config *config = &exchange->connection->server->config;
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

static void refuse_long_body(struct http_exchange *exchange)
{
    if (exchange->receiver.body_bytes_max == 0)
        http_refuse(exchange, MHD_HTTP_BAD_REQUEST, "this request takes no body");
    else
        http_refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE,
                    "the body is longer than the %s that this request may have",
                    count_of(exchange->receiver.body_bytes_max, "byte").text);
}

void http_accept(struct http_exchange *exchange, const struct http_receiver *receiver)
{
    exchange->receiver = *receiver;
    size_t length = http_body_length(exchange);
    if (length != SIZE_MAX && length > receiver->body_bytes_max) {
        refuse_long_body(exchange);
        return;
    }
    if (receiver->part && !form_begin(exchange))
        return;
    exchange->state = EXCHANGE_RECEIVING;
    connection_set_deadline(exchange->connection, receiver->body_timeout_ms);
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
    MHD_resume_connection(exchange->mhd);
    server_wake(exchange->connection->server);
}

static enum MHD_Result send_reply(struct http_exchange *exchange)
{
    assert(exchange->response);
    exchange->state = EXCHANGE_SENDING;
    connection_set_deadline(exchange->connection, SEND_TIMEOUT_MS);
    return MHD_queue_response(exchange->mhd, exchange->status, exchange->response);
}

static enum MHD_Result admit(struct http_exchange *exchange)
{
    const struct http_server_config *config = &exchange->connection->server->config;
    exchange_screen(exchange);
    if (!exchange->response)
        config->admit(config->context, exchange);
    if (exchange->state == EXCHANGE_RECEIVING)
        return MHD_YES;
    exchange->connection->linger = true; /* A reply this early ends the connection. */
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
    if (exchange->form)
        form_feed(exchange, data, length);
    else
        exchange->receiver.data(exchange->receiver.context, data, length);
}

/* Called when the body is complete, and again when a suspended connection resumes. */
static enum MHD_Result answer(struct http_exchange *exchange)
{
    struct connection *connection = exchange->connection;
    exchange->state = EXCHANGE_ANSWERING;
    form_end(exchange);
    if (!exchange->response) {
        if (connection->server->stopping || !list_is_linked(&connection->link))
            return MHD_NO; /* Dropped: start no work whose outcome nobody could learn. */
        exchange->receiver.complete(exchange->receiver.context);
    }
    if (exchange->response)
        return send_reply(exchange);

    exchange->state = EXCHANGE_SUSPENDED;
    connection_set_deadline(connection, ANSWER_TIMEOUT_MS);
    MHD_suspend_connection(exchange->mhd);
    return MHD_YES;
}

enum MHD_Result exchange_advance(void *server, struct MHD_Connection *mhd, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *length, void **slot)
{
    (void)server, (void)version;
    struct http_exchange *exchange = *slot;
    if (!exchange) {
        exchange = *slot = NEW(struct http_exchange);
        exchange->connection =
            MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
        exchange->connection->exchange = exchange;
        exchange->mhd = mhd;
        exchange->method = method;
        exchange->path = path;
        return admit(exchange);
    }
    if (*length == 0)
        return answer(exchange);
    receive(exchange, data, *length);
    *length = 0;
    return MHD_YES;
}

void exchange_end(void *server, struct MHD_Connection *mhd, void **slot,
                  enum MHD_RequestTerminationCode why)
{
    (void)mhd, (void)why;
    struct http_exchange *exchange = *slot;
    *slot = NULL;
    server_wake(server);
    if (!exchange)
        return;
    if (exchange->receiver.ended)
        exchange->receiver.ended(exchange->receiver.context);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    form_drop(exchange);
    stream_fini(&exchange->stream);
    exchange->connection->exchange = NULL;
    connection_await_request(exchange->connection);
    free(exchange);
}
