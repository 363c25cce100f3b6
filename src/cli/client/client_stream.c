/* Event streams, line by line. */
#include <string.h>

#include "cli/client/client_state.h"

struct line_reader {
    struct client *client;
    client_line_visitor *visit;
    void *context;
    struct error *err;
    bool streaming, failed;
};

static size_t collect_lines(char *data, size_t size, size_t count, void *context)
{
    struct line_reader *reader = context;
    struct buf *text = &reader->client->reply;
    const char *type = NULL;
    curl_easy_getinfo(reader->client->curl, CURLINFO_CONTENT_TYPE, &type);
    reader->streaming = type && text_starts_with(type, "text/event-stream");
    size_t taken = client_collect(data, size, count, text);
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

int client_stream(struct client *client, const char *route, client_line_visitor *visit,
                  void *context, struct error *err)
{
    client_disconnect(client); /* A stream has options of its own. */
    if (client_connect_once(client, err) < 0)
        return -1;
    struct line_reader reader = {client, visit, context, .err = err};
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, collect_lines);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &reader);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_TIME,
                     (long)(CLIENT_READ_TIMEOUT_MS / SECOND_MS));
    CURLcode code = client_transfer(client, route);

    if (code != CURLE_OK && !reader.failed) {
        client_explain_failure(client, code, false, err);
    } else if (code == CURLE_OK && reader.streaming) {
        error_as(err, ERROR_UNAVAILABLE, "the controller ended the stream");
    } else if (code == CURLE_OK) {
        error_set(err, "%s answered with no event stream", client->endpoint.url);
        json_decref(client_read_reply(client, err));
    }
    client_disconnect(client);
    return -1;
}
