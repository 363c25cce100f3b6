/* The body of a reply that goes on. Its source is asked for more only when the last part has been
 * sent, so a slow reader costs one part's memory. Does no I/O. */
#ifndef HTTP_SERVER_STREAM_H
#define HTTP_SERVER_STREAM_H
#include <stdbool.h>

#include "base/buf.h"

/* Adds the next part of a stream to `out`, and returns false if that is the last. If it adds
 * nothing, the source is not asked again until http_stream_wake(). */
typedef bool http_source(void *context, struct buf *out);

/* Start with the first two members set. */
struct http_stream {
    http_source *source;
    void *context;
    struct buf unsent;
    bool ended;   /* The source is asked for no more. */
    bool partial; /* See http_stream_mark_partial(). */
};

/* Move up to `room` bytes to `out`, and return how many. After 0, either the stream has `ended` or
 * its source has nothing for now. */
size_t http_stream_read(struct http_stream *stream, char *out, size_t room);
void http_stream_fini(struct http_stream *stream);
#endif
