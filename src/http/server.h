/* An HTTP/1.1 server on the event loop. It shows the handler each request's head before it reads
 * any of the body, and puts an absolute deadline on every phase of a connection. */
#ifndef HTTP_SERVER_H
#define HTTP_SERVER_H
#include <event2/event.h>

#include "base/duration.h"
#include "base/json.h"

/* One request and its reply. It is the server's: valid until the receiver's `ended`, or only
 * during `admit` if it is refused there. */
struct http_exchange;

struct http_server_config {
    struct event_base *loop;
    const char *certificate; /* PEM chain and key, copied. NULL for plain HTTP. */
    const char *key;
    size_t connections_max; /* Up to an eighth more may be open, while they are being closed. */

    /* A request's head has arrived: call http_accept(), or reply to refuse it. */
    void (*admit)(void *context, struct http_exchange *exchange);
    /* Optional: replies to every refusal, for clients that cannot read problem documents. */
    void (*refuse)(struct http_exchange *exchange, unsigned status, const struct error *err);
    void *context;
};

/* Takes over the listening socket, even if it fails. */
struct http_server *http_server_new(const struct http_server_config *config, int listening_fd,
                                    struct error *err);

/* Sends the replies that fit in the sockets, and ends every exchange. Accepts NULL. */
void http_server_free(struct http_server *server);

/* A server like this one but for its certificate, which libmicrohttpd cannot change. It takes the
 * new connections, and this one only finishes those that it has. */
struct http_server *http_server_succeed(struct http_server *server, const char *certificate,
                                        const char *key, struct error *err);
bool http_server_is_succeeded(const struct http_server *server);

size_t http_server_connections(const struct http_server *server);

struct http_receiver {
    size_t body_bytes_max;
    int64_t body_timeout_ms;
    bool authenticated; /* Then a full server does not drop it to make room. */

    /* If set, the body must be multipart/form-data: each part is announced here, and `data` then
     * gets its content. */
    void (*part)(void *context, const char *name);
    void (*data)(void *context, const char *data, size_t length);
    void (*complete)(void *context); /* The body is all there. Reply now or later. */
    void (*ended)(void *context);    /* Exactly once, at any stage, and never from http_reply(). */
    void *context;
};

void http_accept(struct http_exchange *exchange, const struct http_receiver *receiver);

/* From the receiver's `data`: take no more of the body until http_resume(), which must come before
 * the server is freed. Resuming one that is not paused does nothing. */
void http_pause(struct http_exchange *exchange);
void http_resume(struct http_exchange *exchange);

void *http_context(const struct http_exchange *exchange); /* Its server's. */
const char *http_method(const struct http_exchange *exchange);
const char *http_path(const struct http_exchange *exchange); /* Not yet decoded. */
const char *http_header(const struct http_exchange *exchange, const char *name); /* Or NULL. */

/* The announced length of the body, or SIZE_MAX if it comes in chunks. */
size_t http_body_length(const struct http_exchange *exchange);

/* The query as a new object of strings. A repeated name is an error. */
json_t *http_query(const struct http_exchange *exchange, struct error *err);

/* Undo the percent-encoding of part of a URL, which must give UTF-8. The caller frees it. */
char *http_decode(const char *text, size_t length, struct error *err);

/* Reply, emptying `body`. Only the first reply counts: the server itself may have given one to a
 * client that had waited too long. */
void http_reply(struct http_exchange *exchange, unsigned status, const char *content_type,
                struct buf *body);

/* Adds the next part of a stream to `out`, and returns false if that is the last. If it adds
 * nothing, it is not asked again until http_stream_wake(). */
typedef bool http_source(void *context, struct buf *out);

/* Reply, from the receiver's `complete`, with a body that goes on until the source, the client or
 * the server ends it. The source must say something every minute. */
void http_reply_stream(struct http_exchange *exchange, const char *content_type,
                       http_source *source, void *context);
void http_stream_wake(struct http_exchange *exchange);

/* A stream that ends while it is marked so is broken off, which tells the client that it is cut. */
void http_stream_mark_partial(struct http_exchange *exchange, bool partial);

const char *http_status_text(unsigned status); /* "Not Found" */

/* Reply with an RFC 9457 problem document, unless the server has its own `refuse`. */
void http_reply_error(struct http_exchange *exchange, unsigned status, const struct error *err);
void http_refuse(struct http_exchange *exchange, unsigned status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Add a header to the reply just given, before returning to the loop. */
void http_reply_header(struct http_exchange *exchange, const char *name, const char *value);
#endif
