/* One request to the HTTP server and its reply, as a handler sees them. */
#ifndef HTTP_SERVER_EXCHANGE_H
#define HTTP_SERVER_EXCHANGE_H
#include "base/duration.h"
#include "base/json.h"
#include "http/server/percent.h"
#include "http/server/stream.h"

/* An exchange is the server's. It is valid until the receiver's `ended`, or only
 * during `on_request` if it is refused there. */
struct http_exchange;

struct http_receiver {
    size_t body_bytes_max;
    int64_t body_timeout_ms;
    bool authenticated; /* Then a full server drops it only if it does not read its reply. */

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
 * the server is freed. Resuming an exchange that is not paused does nothing. */
void http_pause(struct http_exchange *exchange);
void http_resume(struct http_exchange *exchange);

void *http_context(const struct http_exchange *exchange); /* From its server's configuration. */
const char *http_method(const struct http_exchange *exchange);
const char *http_path(const struct http_exchange *exchange); /* Not yet decoded. */
const char *http_header(const struct http_exchange *exchange, const char *name); /* Or NULL. */

/* The announced length of the body, or SIZE_MAX if it comes in chunks. */
size_t http_body_length(const struct http_exchange *exchange);

/* The query as a new object of strings. A repeated name is an error. */
json_t *http_query(const struct http_exchange *exchange, struct error *err);

/* Reply, emptying `body`. Only the first reply counts: the server itself may have given one to a
 * client that had waited too long. */
void http_reply(struct http_exchange *exchange, unsigned status, const char *content_type,
                struct buf *body);

/* Close the connection if the client has stopped reading its reply. `ended` follows in a later
 * turn. */
void http_close_if_stalled(struct http_exchange *exchange);

/* Reply, from the receiver's `complete`, with a body that goes on until the source, the client or
 * the server ends it. The source must say something every minute. */
void http_reply_stream(struct http_exchange *exchange, const char *content_type,
                       http_source *source, void *context);
void http_stream_wake(struct http_exchange *exchange);

/* A stream that ends while it is marked partial is broken off, so the client sees that it is cut.
 */
void http_stream_mark_partial(struct http_exchange *exchange, bool partial);

const char *http_status_text(unsigned status); /* "Not Found" */

/* Reply with an RFC 9457 problem document, unless the server has its own `refuse`. */
void http_reply_error(struct http_exchange *exchange, unsigned status, const struct error *err);
void http_refuse(struct http_exchange *exchange, unsigned status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Add a header to the reply just given, before returning to the loop. */
void http_reply_header(struct http_exchange *exchange, const char *name, const char *value);
#endif
