#include "http/server/stream.h"

#include <string.h>

size_t http_stream_read(struct http_stream *stream, char *out, size_t room)
{
    if (stream->unsent.length == 0 && !stream->ended)
        stream->ended = !stream->source(stream->context, &stream->unsent);

    size_t length = stream->unsent.length < room ? stream->unsent.length : room;
    if (length > 0) {
        memcpy(out, stream->unsent.data, length);
        buf_consume(&stream->unsent, length);
    }
    return length;
}

void http_stream_fini(struct http_stream *stream)
{
    buf_fini(&stream->unsent);
}
