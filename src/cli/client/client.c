#include <stdlib.h>
#include <string.h>

#include "cli/client/client_state.h"
#include "cli/output/terminal.h"

struct client *client_new(void)
{
    struct client *client = NEW(struct client);
    client->timeout_ms = NEVER;
    return client;
}

void client_disconnect(struct client *client)
{
    if (client->curl)
        curl_easy_cleanup(client->curl);
    curl_slist_free_all(client->headers);
    curl_slist_free_all(client->file_headers);
    endpoint_fini(&client->endpoint);
    config_fini(&client->config);
    buf_fini(&client->reply);
    *client = (struct client){.timeout_ms = client->timeout_ms, .has_warned = client->has_warned};
}

void client_free(struct client *client)
{
    client_disconnect(client);
    free(client);
}

void client_limit_time(struct client *client, int64_t timeout_ms)
{
    client->timeout_ms = timeout_ms;
}

const char *client_url(const struct client *client)
{
    return client->endpoint.url;
}

size_t client_collect(char *data, size_t size, size_t count, void *context)
{
    struct buf *reply = context;
    if (reply->length + size * count > CLIENT_REPLY_BYTES_MAX)
        return 0;
    buf_add(reply, data, size * count);
    return size * count;
}

CURLcode client_transfer(struct client *client, const char *route)
{
    char *url = xasprintf("%s/api/v1%s", client->endpoint.base, route);
    curl_easy_setopt(client->curl, CURLOPT_URL, url);
    free(url);
    buf_truncate(&client->reply, 0);
    client_begin_watch(client);
    return curl_easy_perform(client->curl);
}

void client_watch_progress(struct client *client, curl_xferinfo_callback watch, void *context)
{
    curl_easy_setopt(client->curl, CURLOPT_XFERINFOFUNCTION, watch);
    curl_easy_setopt(client->curl, CURLOPT_XFERINFODATA, context);
    curl_easy_setopt(client->curl, CURLOPT_NOPROGRESS, 0L);
}

static int set_up(struct client *client, struct error *err)
{
    const struct config *config = &client->config;
    if (config_load(&client->config, err) < 0)
        return -1;
    CURL *curl = client->curl = curl_easy_init();
    if (!curl)
        return error_set(err, "cannot start libcurl");

    char *authorization = xasprintf("Authorization: Bearer %s", config->token);
    client->headers = curl_slist_append(NULL, authorization);
    client->headers = curl_slist_append(client->headers, "Content-Type: application/json");
    client->file_headers = curl_slist_append(curl_slist_append(NULL, authorization),
                                             "Content-Type: application/octet-stream");
    free(authorization);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->curl_error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, client_collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &client->reply);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CLIENT_CONNECT_TIMEOUT_MS);
    client_watch_progress(client, client_watch_for_successor, client);
    return client_aim_at_leader(client, err);
}

int client_connect_once(struct client *client, struct error *err)
{
    if (client->is_stale)
        client_disconnect(client);
    if (client->curl || set_up(client, err) == 0)
        return 0;
    client_disconnect(client);
    return -1;
}

json_t *client_perform(struct client *client, const char *method, const char *route,
                       int64_t timeout_ms, struct error *err)
{
    bool changes = !text_equal(method, "GET");
    curl_easy_setopt(client->curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS,
                     (long)min_ms(client->timeout_ms, timeout_ms));
    /* If a connection that it reuses dies, libcurl sends the request again. */
    curl_easy_setopt(client->curl, CURLOPT_FRESH_CONNECT, (long)changes);
    for (;;) {
        CURLcode code = client_transfer(client, route);
        json_t *reply = code == CURLE_OK ? client_read_reply(client, err) : NULL;
        if (code != CURLE_OK)
            client_explain_failure(client, code, changes, err);
        if (reply || !client_turn_to_another(client, code, changes, err))
            return reply;
    }
}

json_t *client_request(struct client *client, const char *method, const char *route,
                       const json_t *body, struct error *err)
{
    if (client_connect_once(client, err) < 0)
        return NULL;
    struct buf content = {0};
    if (body) {
        json_write(&content, body);
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)content.length);
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, content.data);
    } else {
        curl_easy_setopt(client->curl, CURLOPT_HTTPGET, 1L);
    }
    json_t *reply = client_perform(
        client, method, route,
        text_equal(method, "GET") ? CLIENT_READ_TIMEOUT_MS : CLIENT_CHANGE_TIMEOUT_MS, err);
    buf_fini(&content);
    return reply;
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
