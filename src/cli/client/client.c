#include "cli/client/client.h"

#include <stdlib.h>
#include <string.h>

#include "cli/client/connection.h"
#include "cli/client/file_transfer.h"
#include "cli/client/line_stream.h"
#include "cli/output/terminal.h"

/* A request that takes longer fails, and says so if a change may have been made. A change may wait
 * five minutes for its turn at the controller, which itself allows six hours for an upload. The
 * first two also bound the silence in an event stream and in a download. */
#define READ_TIMEOUT_MS MINUTE_MS
#define CHANGE_TIMEOUT_MS (10 * MINUTE_MS)
#define UPLOAD_TIMEOUT_MS (6 * HOUR_MS)

struct client {
    struct api_connection *connection; /* NULL until a request needs it. */
    bool has_warned;
    int64_t timeout_ms;
};

struct client *client_new(void)
{
    struct client *client = NEW(struct client);
    client->timeout_ms = NEVER;
    return client;
}

static void disconnect(struct client *client)
{
    api_connection_close(client->connection);
    client->connection = NULL;
}

static int connect_once(struct client *client, struct error *err)
{
    if (client->connection && api_connection_is_stale(client->connection))
        disconnect(client);
    if (!client->connection)
        client->connection = api_connection_open(&client->has_warned, err);
    return client->connection ? 0 : -1;
}

void client_free(struct client *client)
{
    disconnect(client);
    free(client);
}

void client_limit_time(struct client *client, int64_t timeout_ms)
{
    client->timeout_ms = timeout_ms;
}

const char *client_url(const struct client *client)
{
    return api_connection_url(client->connection);
}

json_t *client_request(struct client *client, const char *method, const char *route,
                       const json_t *body, struct error *err)
{
    if (connect_once(client, err) < 0)
        return NULL;
    CURL *curl = api_connection_handle(client->connection);
    struct buf content = {0};
    if (body) {
        json_write(&content, body);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)content.length);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, content.data);
    } else {
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    }
    int64_t timeout_ms = text_equal(method, "GET") ? READ_TIMEOUT_MS : CHANGE_TIMEOUT_MS;
    json_t *reply = api_connection_perform(client->connection, method, route,
                                           min_ms(client->timeout_ms, timeout_ms), err);
    buf_fini(&content);
    return reply;
}

json_t *client_send_file(struct client *client, const char *method, const char *route,
                         const char *path, struct error *err)
{
    if (connect_once(client, err) < 0)
        return NULL;
    return file_transfer_send(client->connection, method, route, path,
                              min_ms(client->timeout_ms, UPLOAD_TIMEOUT_MS), err);
}

int client_download(struct client *client, const char *route, int fd, struct error *err)
{
    if (connect_once(client, err) < 0)
        return -1;
    int rc = file_transfer_receive(client->connection, route, fd, CHANGE_TIMEOUT_MS, err);
    disconnect(client);
    return rc;
}

int client_stream(struct client *client, const char *route, client_line_visitor *visit,
                  void *context, struct error *err)
{
    disconnect(client); /* An earlier request's timeout must not end the stream. */
    if (connect_once(client, err) < 0)
        return -1;
    line_stream_read(client->connection, route, READ_TIMEOUT_MS, visit, context, err);
    disconnect(client);
    return -1;
}

int client_each(struct client *client, const char *route, void (*visit)(void *, json_t *item),
                void *context, struct error *err)
{
    char *cursor = NULL;
    uint64_t count = 0;
    int rc = 0;
    do {
        struct buf page_route = {0};
        buf_add_text(&page_route, route);
        route_add_query(&page_route, "limit", CLIENT_PAGE_ITEMS);
        route_add_query(&page_route, "cursor", cursor);
        json_t *page = client_request(client, "GET", buf_text(&page_route), NULL, err), *item;
        buf_fini(&page_route);

        size_t i;
        json_array_foreach(json_object_get(page, "items"), i, item)
            visit(context, item);
        count += i;
        const char *next = json_get_text(page, "next");
        if (!page)
            rc = -1;
        else if (next && text_equal(next, cursor))
            rc = error_set(err, "the controller sent the same page twice; check any proxy between");
        else if (next)
            progress_show("Reading: %s of %s", count_text(count).text,
                          count_text((uint64_t)json_get_int(page, "total", 0)).text);
        xstrset(&cursor, rc == 0 ? next : NULL);
        json_decref(page);
    } while (cursor);
    progress_clear();
    return rc;
}

void route_add_query(struct buf *route, const char *key, const char *value)
{
    if (!value)
        return;
    char *escaped = curl_easy_escape(NULL, value, 0);
    if (!escaped)
        abort(); /* Out of memory. */
    buf_printf(route, "%c%s=%s", strchr(buf_text(route), '?') ? '&' : '?', key, escaped);
    curl_free(escaped);
}
