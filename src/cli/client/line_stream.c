#include "cli/client/line_stream.h"

#include <string.h>

struct line_stream {
    struct api_connection *connection;
    int (*visit)(void *context, const char *line, struct error *err);
    void *context;
    struct error *err;
    bool streaming, failed;
};

static size_t collect_lines(char *data, size_t size, size_t count, void *context)
{
    struct line_stream *reader = context;
    struct buf *text = api_connection_reply(reader->connection);
    const char *type = NULL;
    curl_easy_getinfo(api_connection_handle(reader->connection), CURLINFO_CONTENT_TYPE, &type);
    reader->streaming = type && text_starts_with(type, "text/event-stream");
    size_t taken = api_connection_collect(reader->connection, data, size * count);
    if (!reader->streaming || taken == 0)
        return taken;

    char *line = text->data;
    for (char *end; !reader->failed && (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        reader->failed = reader->visit(reader->context, line, reader->err) < 0;
    }
    buf_consume(text, (size_t)(line - text->data));
    return reader->failed ? 0 : taken;
}

int line_stream_read(struct api_connection *connection, const char *route, int64_t silence_ms,
                     int (*visit)(void *context, const char *line, struct error *err),
                     void *context, struct error *err)
{
    CURL *curl = api_connection_handle(connection);
    struct line_stream reader = {connection, visit, context, .err = err};
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect_lines);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reader);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)(silence_ms / SECOND_MS));
    struct transfer_outcome outcome = api_connection_transfer(connection, route);
    CURLcode code = outcome.code;

    if (code != CURLE_OK && !reader.failed) {
        outcome_explain_failure(&outcome, false, err);
    } else if (code == CURLE_OK && reader.streaming) {
        error_as(err, ERROR_UNAVAILABLE, "the controller ended the stream");
    } else if (code == CURLE_OK) {
        error_set(err, "%s answered with no event stream", outcome.url);
        json_decref(outcome_read_reply(&outcome, err));
    }
    return -1;
}
