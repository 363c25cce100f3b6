/* A reply that goes on. Its source is asked for more only when the last part has been sent, so a
 * slow reader costs one part's memory. */
#include <string.h>

#include "http/server_private.h"

#define BLOCK_BYTES ((size_t)32 * 1024)

void http_stream_wake(struct http_exchange *exchange)
{
    if (!exchange->stream.paused)
        return;
    exchange->stream.paused = false;
    event_del(exchange->stream.hang_up);
    MHD_resume_connection(exchange->mhd);
    server_wake(exchange->connection->server);
}

void http_stream_mark_partial(struct http_exchange *exchange, bool partial)
{
    exchange->stream.partial = partial;
}

/* The client has nothing more to say, so any input is taken for its leaving. */
static void hung_up(evutil_socket_t fd, short what, void *connection)
{
    (void)fd, (void)what;
    connection_drop(connection);
}

static ssize_t read_stream(void *argument, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct http_exchange *exchange = argument;
    struct connection *connection = exchange->connection;
    struct stream *stream = &exchange->stream;
    if (!list_is_linked(&connection->link))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    connection_set_deadline(connection, SEND_TIMEOUT_MS);
    stream->ended |= connection->server->stopping;
    if (stream->unsent.length == 0 && !stream->ended)
        stream->ended = !stream->source(stream->context, &stream->unsent);

    size_t length = stream->unsent.length < room ? stream->unsent.length : room;
    if (length > 0) {
        memcpy(out, stream->unsent.data, length);
        buf_consume(&stream->unsent, length);
        return (ssize_t)length;
    }
    if (stream->ended)
        return stream->partial ? MHD_CONTENT_READER_END_WITH_ERROR
                               : MHD_CONTENT_READER_END_OF_STREAM;
    /* libmicrohttpd does not watch a suspended connection. */
    stream->paused = true;
    event_add(stream->hang_up, NULL);
    MHD_suspend_connection(exchange->mhd);
    return 0;
}

void http_reply_stream(struct http_exchange *exchange, const char *content_type,
                       http_source *source, void *context)
{
    struct connection *connection = exchange->connection;
    if (exchange->response)
        return; /* As in http_reply(). */
    exchange->stream = (struct stream){
        .source = source,
        .context = context,
        .hang_up = event_new(connection->server->config.loop, connection->fd, EV_READ, hung_up,
                             connection),
    };
    exchange_respond(exchange, MHD_HTTP_OK, content_type,
                     MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream,
                                                       exchange, NULL));
    http_reply_header(exchange, "X-Accel-Buffering", "no"); /* For a proxy in between. */
}

void stream_fini(struct stream *stream)
{
    if (stream->hang_up)
        event_free(stream->hang_up);
    buf_fini(&stream->unsent);
}
