/* Reading a text/event-stream from the controller, line by line. */
#ifndef CLI_CLIENT_LINE_STREAM_H
#define CLI_CLIENT_LINE_STREAM_H
#include "cli/client/connection.h"

/* Visit each line of the reply to a GET of `route`. It always returns -1 in the end: as `visit`
 * fails, as a request does, or with ERROR_UNAVAILABLE when the stream ends or is silent for
 * `silence_ms`. The options that it sets leave the connection unfit for another request. */
int line_stream_read(struct api_connection *connection, const char *route, int64_t silence_ms,
                     int (*visit)(void *context, const char *line, struct error *err),
                     void *context, struct error *err);
#endif
