#include "cli/client/connection.h"

#include <stdlib.h>

#include "cli/client/endpoint.h"
#include "cli/client/leader.h"
#include "cli/output/terminal.h"

/* A machine that is off sends no refusal. After this the command fails, or a wait tries again. */
#define CONNECT_TIMEOUT_MS (10 * SECOND_MS)

struct api_connection {
    struct config config;
    struct leader_choice leader;
    struct api_endpoint endpoint;
    bool *has_warned;

    CURL *curl;
    struct curl_slist *json_headers, *bytes_headers;
    api_progress *show;
    void *show_context;
    struct buf reply;
    char curl_error[CURL_ERROR_SIZE];
};

static int aim_at_choice(struct api_connection *connection, struct error *err)
{
    struct api_endpoint *endpoint = &connection->endpoint;
    if (endpoint_aim(endpoint, connection->curl, &connection->config, connection->leader.index,
                     err) < 0)
        return -1;
    if (endpoint->is_exposed && !*connection->has_warned)
        print_note("muster: warning: %s sends your token unencrypted; use https://", endpoint->url);
    *connection->has_warned |= endpoint->is_exposed;
    return 0;
}

size_t api_connection_collect(struct api_connection *connection, const char *data, size_t length)
{
    if (connection->reply.length + length > REPLY_BYTES_MAX)
        return 0;
    buf_add(&connection->reply, data, length);
    return length;
}

static size_t on_data(char *data, size_t size, size_t count, void *connection)
{
    return api_connection_collect(connection, data, size * count);
}

/* Anything but 0 ends the transfer. */
static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received;
    struct api_connection *connection = context;
    if (connection->show)
        connection->show(connection->show_context, sent, to_send);
    return leader_is_replaced(&connection->leader);
}

static struct curl_slist *headers_new(const char *token, const char *content_type)
{
    char *authorization = xasprintf("Authorization: Bearer %s", token);
    struct curl_slist *headers = curl_slist_append(NULL, authorization);
    free(authorization);
    return curl_slist_append(headers, content_type);
}

static int set_up(struct api_connection *connection, struct error *err)
{
    if (config_load(&connection->config, err) < 0)
        return -1;
    CURL *curl = connection->curl = curl_easy_init();
    if (!curl)
        return error_set(err, "cannot start libcurl");

    const char *token = connection->config.token;
    connection->json_headers = headers_new(token, "Content-Type: application/json");
    connection->bytes_headers = headers_new(token, "Content-Type: application/octet-stream");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, connection->json_headers);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, connection->curl_error);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, connection);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, connection);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (leader_choose(&connection->leader, &connection->config, err) < 0)
        return -1;
    return aim_at_choice(connection, err);
}

struct api_connection *api_connection_open(bool *has_warned, struct error *err)
{
    struct api_connection *connection = NEW(struct api_connection);
    connection->has_warned = has_warned;
    if (set_up(connection, err) == 0)
        return connection;
    api_connection_close(connection);
    return NULL;
}

void api_connection_close(struct api_connection *connection)
{
    if (!connection)
        return;
    if (connection->curl)
        curl_easy_cleanup(connection->curl);
    curl_slist_free_all(connection->json_headers);
    curl_slist_free_all(connection->bytes_headers);
    endpoint_fini(&connection->endpoint);
    config_fini(&connection->config);
    buf_fini(&connection->reply);
    free(connection);
}

bool api_connection_is_stale(const struct api_connection *connection)
{
    return connection->leader.is_stale;
}

const char *api_connection_url(const struct api_connection *connection)
{
    return connection->endpoint.url;
}

CURL *api_connection_handle(const struct api_connection *connection)
{
    return connection->curl;
}

struct buf *api_connection_reply(struct api_connection *connection)
{
    return &connection->reply;
}

void api_connection_send_bytes(struct api_connection *connection, bool is_bytes)
{
    curl_easy_setopt(connection->curl, CURLOPT_HTTPHEADER,
                     is_bytes ? connection->bytes_headers : connection->json_headers);
}

void api_connection_show_progress(struct api_connection *connection, api_progress *show,
                                  void *context)
{
    connection->show = show;
    connection->show_context = context;
}

struct transfer_outcome api_connection_transfer(struct api_connection *connection,
                                                const char *route)
{
    char *url = xasprintf("%s/api/v1%s", connection->endpoint.base, route);
    curl_easy_setopt(connection->curl, CURLOPT_URL, url);
    free(url);
    buf_truncate(&connection->reply, 0);
    leader_begin_watch(&connection->leader);
    CURLcode code = curl_easy_perform(connection->curl);
    return (struct transfer_outcome){
        .curl = connection->curl,
        .code = code,
        .curl_error = connection->curl_error,
        .body = &connection->reply,
        .url = connection->endpoint.url,
        .config = &connection->config,
    };
}

json_t *api_connection_perform(struct api_connection *connection, const char *method,
                               const char *route, int64_t timeout_ms, struct error *err)
{
    bool changes = !text_equal(method, "GET");
    curl_easy_setopt(connection->curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(connection->curl, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    /* If a connection that libcurl reuses dies, it sends the request again. */
    curl_easy_setopt(connection->curl, CURLOPT_FRESH_CONNECT, (long)changes);
    for (;;) {
        struct transfer_outcome outcome = api_connection_transfer(connection, route);
        bool answered = outcome.code == CURLE_OK;
        json_t *reply = answered ? outcome_read_reply(&outcome, err) : NULL;
        if (!answered)
            outcome_explain_failure(&outcome, changes, err);
        if (reply || !leader_turn_to_another(&connection->leader, answered, changes, err) ||
            aim_at_choice(connection, err) < 0)
            return reply;
    }
}
