#include "cli/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/endpoint.h"
#include "cli/survey.h"
#include "cli/terminal.h"
#include "sys/clock.h"
#include "sys/file.h"

#define SUCCESSOR_LOOK_MS (2 * SECOND_MS) /* How often, while a request is under way. */

struct client {
    struct config config;
    CURL *curl; /* NULL until the first request. */
    struct curl_slist *headers, *file_headers;
    struct endpoint endpoint;
    size_t place;         /* Of its URL, among those configured. */
    struct survey survey; /* If there are several. */
    bool is_stale;        /* The next request must look for the leader again. */
    int64_t look_ms;      /* When to see whether another has taken over. */
    bool has_warned;
    int64_t timeout_ms;
    struct buf reply;
    char curl_error[CURL_ERROR_SIZE];
};

struct client *client_new(void)
{
    struct client *client = NEW(struct client);
    client->timeout_ms = NEVER;
    return client;
}

static void disconnect(struct client *client)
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
    disconnect(client);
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

static size_t collect(char *data, size_t size, size_t count, void *context)
{
    struct buf *reply = context;
    if (reply->length + size * count > CLIENT_REPLY_BYTES_MAX)
        return 0;
    buf_add(reply, data, size * count);
    return size * count;
}

static bool has_choice(const struct client *client)
{
    return client->config.url_count > 1;
}

static int aim(struct client *client, size_t place, struct error *err)
{
    struct endpoint *endpoint = &client->endpoint;
    client->place = place;
    if (endpoint_aim(endpoint, client->curl, &client->config, place, err) < 0)
        return -1;
    if (endpoint->is_exposed && !client->has_warned)
        print_note("muster: warning: %s sends your token unencrypted; use https://", endpoint->url);
    client->has_warned |= endpoint->is_exposed;
    return 0;
}

static int aim_at_leader(struct client *client, struct error *err)
{
    struct survey *survey = &client->survey;
    survey_take(survey, &client->config);
    int place = survey_find(survey, FINDING_READY, 0);
    if (place < 0)
        place = survey_find(survey, FINDING_NOT_READY, 0);
    return place < 0 ? survey_explain(survey, &client->config, err)
                     : aim(client, (size_t)place, err);
}

/* A leader that froze or lost power closes no connection. */
static int watch_for_successor(void *context, curl_off_t to_receive, curl_off_t received,
                               curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    struct client *client = context;
    if (clock_mono_ms() < client->look_ms)
        return 0;
    bool succeeded = survey_finds_successor(&client->config, client->place);
    client->look_ms = clock_mono_ms() + SUCCESSOR_LOOK_MS;
    return succeeded;
}

static CURLcode transfer(struct client *client, const char *route)
{
    char *url = xasprintf("%s/api/v1%s", client->endpoint.base, route);
    curl_easy_setopt(client->curl, CURLOPT_URL, url);
    free(url);
    buf_truncate(&client->reply, 0);
    client->look_ms = has_choice(client) ? clock_mono_ms() + SUCCESSOR_LOOK_MS : NEVER;
    return curl_easy_perform(client->curl);
}

static void watch_progress(struct client *client, curl_xferinfo_callback watch, void *context)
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
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &client->reply);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)CLIENT_CONNECT_TIMEOUT_MS);
    watch_progress(client, watch_for_successor, client);
    return has_choice(client) ? aim_at_leader(client, err) : aim(client, 0, err);
}

static int explain_no_connection(struct client *client, struct error *err)
{
    const struct config *config = &client->config;
    long cause = 0;
    curl_easy_getinfo(client->curl, CURLINFO_OS_ERRNO, &cause);
    if (cause == EACCES)
        return error_as(err, ERROR_DENIED,
                        "no permission to use %s; run this as musterd's user, or set MUSTER_URL "
                        "to the API's address",
                        client->endpoint.url);
    return error_as(err, ERROR_UNAVAILABLE,
                    "cannot reach the controller at %s: %s; check that musterd is running, and "
                    "the URL in %s",
                    client->endpoint.url, cause ? strerror((int)cause) : client->curl_error,
                    config->url_origin);
}

static int explain_failure(struct client *client, CURLcode code, bool changes, struct error *err)
{
    const struct config *config = &client->config;
    const char *cause = client->curl_error[0] ? client->curl_error : curl_easy_strerror(code);
    switch (code) {
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
        return explain_no_connection(client, err);
    case CURLE_URL_MALFORMAT:
        return error_invalid(err, "the URL in %s is malformed: %s", config->url_origin, cause);
    case CURLE_PEER_FAILED_VERIFICATION:
        return error_as(err, ERROR_DENIED,
                        "the certificate of %s is not trusted (%s); set MUSTER_CA to this "
                        "controller's CA certificate, and use an address that it advertises",
                        client->endpoint.url, cause);
    case CURLE_SSL_CACERT_BADFILE:
        return error_invalid(err,
                             "cannot read a CA certificate from %s; set MUSTER_CA to a PEM file",
                             config->ca ? config->ca : "the system's store");
    case CURLE_SSL_CONNECT_ERROR:
        return error_as(
            err, ERROR_UNAVAILABLE,
            "no TLS connection to %s (%s); on a loopback address the API speaks http://",
            client->endpoint.url, cause);
    case CURLE_ABORTED_BY_CALLBACK:
        return error_as(err, ERROR_UNAVAILABLE, "another controller has taken over from %s; %s",
                        client->endpoint.url,
                        changes ? "the change may have been made, so look before repeating it"
                                : "ask again");
    case CURLE_WRITE_ERROR:
        return error_set(err, "the reply from %s exceeds the limit of %zu MiB",
                         client->endpoint.url, CLIENT_REPLY_BYTES_MAX >> 20);
    default:
        return error_as(
            err, ERROR_UNAVAILABLE, "no answer from %s (%s); %s", client->endpoint.url, cause,
            changes ? "the change may have been made, so look before repeating it"
                    : "check musterd's log, and that this is its API's port and scheme");
    }
}

static enum error_kind kind_of_status(long status)
{
    switch (status) {
    case 400:
    case 413:
    case 422:
        return ERROR_INVALID;
    case 401:
    case 403:
        return ERROR_DENIED;
    case 404:
        return ERROR_NOT_FOUND;
    case 409:
        return ERROR_CONFLICT;
    case 429:
    case 502:
    case 503:
    case 504:
        return ERROR_UNAVAILABLE;
    default:
        return ERROR_FAILED;
    }
}

static json_t *read_reply(struct client *client, struct error *err)
{
    const struct config *config = &client->config;
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    json_t *reply = json_loadb(buf_text(&client->reply), client->reply.length, 0, NULL);
    if (status / 100 == 2 && json_is_object(reply))
        return reply;

    const char *detail = json_get_text(reply, "detail");
    const char *pointer = json_get_text_or(reply, "pointer", "");
    enum error_kind kind = kind_of_status(status);
    if (!detail)
        error_as(err, kind,
                 "%s answered HTTP %ld, but not as Muster's API does; check the URL in %s",
                 client->endpoint.url, status, config->url_origin);
    else if (kind == ERROR_DENIED)
        error_as(err, kind, "%s (the token came from %s)", detail, config->token_origin);
    else
        error_as(err, kind, "%s", detail);
    text_clean(err->pointer, sizeof(err->pointer), pointer, strlen(pointer));
    json_decref(reply);
    return NULL;
}

static int connect_once(struct client *client, struct error *err)
{
    if (client->is_stale)
        disconnect(client);
    if (client->curl || set_up(client, err) == 0)
        return 0;
    disconnect(client);
    return -1;
}

/* Whether to repeat a request that failed, at the controller that we are now aimed at. Only a read
 * is repeated, and only while none is ready: one that has lost its database still shows alarms. */
static bool turn_to_another(struct client *client, CURLcode code, bool changes, struct error *err)
{
    const struct survey *survey = &client->survey;
    if (!has_choice(client) || err->kind != ERROR_UNAVAILABLE)
        return false;
    client->is_stale = true;
    if (survey->findings[client->place] == FINDING_READY || code != CURLE_OK)
        return false;
    int next = changes ? -1 : survey_find(survey, FINDING_NOT_READY, client->place + 1);
    if (next >= 0)
        return aim(client, (size_t)next, err) == 0;
    client->survey.troubles[client->place] = *err;
    survey_explain(survey, &client->config, err);
    return false;
}

/* The body has been set. */
static json_t *perform(struct client *client, const char *method, const char *route,
                       int64_t timeout_ms, struct error *err)
{
    bool changes = !text_equal(method, "GET");
    curl_easy_setopt(client->curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(client->curl, CURLOPT_TIMEOUT_MS,
                     (long)min_ms(client->timeout_ms, timeout_ms));
    /* If a connection that it reuses dies, libcurl sends the request again. */
    curl_easy_setopt(client->curl, CURLOPT_FRESH_CONNECT, (long)changes);
    for (;;) {
        CURLcode code = transfer(client, route);
        json_t *reply = code == CURLE_OK ? read_reply(client, err) : NULL;
        if (code != CURLE_OK)
            explain_failure(client, code, changes, err);
        if (reply || !turn_to_another(client, code, changes, err))
            return reply;
    }
}

json_t *client_request(struct client *client, const char *method, const char *route,
                       const json_t *body, struct error *err)
{
    if (connect_once(client, err) < 0)
        return NULL;
    struct buf content = {0};
    if (body) {
        json_write(&content, body);
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)content.length);
        curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, content.data);
    } else {
        curl_easy_setopt(client->curl, CURLOPT_HTTPGET, 1L);
    }
    json_t *reply =
        perform(client, method, route,
                text_equal(method, "GET") ? CLIENT_READ_TIMEOUT_MS : CLIENT_CHANGE_TIMEOUT_MS, err);
    buf_fini(&content);
    return reply;
}

struct sending {
    struct client *client;
    const char *path;
    curl_off_t shown_percent;
};

static int show_sending(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t total,
                        curl_off_t sent)
{
    struct sending *sending = context;
    curl_off_t percent = total > 0 ? 100 * sent / total : 0;
    if (percent != sending->shown_percent)
        progress_show("Uploading %s: %d%%%s", sending->path, (int)percent,
                      percent == 100 ? "; waiting for the controller" : "");
    sending->shown_percent = percent;
    return watch_for_successor(sending->client, to_receive, received, total, sent);
}

json_t *client_send_file(struct client *client, const char *method, const char *route,
                         const char *path, struct error *err)
{
    if (connect_once(client, err) < 0)
        return NULL;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        error_invalid(err, "it is not a regular file");
        return NULL;
    }
    FILE *file = exists ? fopen(path, "rbe") : NULL;
    if (!file) {
        error_from_errno(err, errno, "cannot open it");
        return NULL;
    }
    CURL *curl = client->curl;
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->file_headers);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_READDATA, file);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)status.st_size);
    struct sending sending = {.client = client, .path = path};
    watch_progress(client, show_sending, &sending);
    json_t *reply = perform(client, method, route, CLIENT_UPLOAD_TIMEOUT_MS, err);
    watch_progress(client, watch_for_successor, client);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 0L);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    fclose(file);
    return reply;
}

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
    size_t taken = collect(data, size, count, text);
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
    disconnect(client); /* A stream has options of its own. */
    if (connect_once(client, err) < 0)
        return -1;
    struct line_reader reader = {client, visit, context, .err = err};
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, collect_lines);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &reader);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_TIME,
                     (long)(CLIENT_READ_TIMEOUT_MS / SECOND_MS));
    CURLcode code = transfer(client, route);

    if (code != CURLE_OK && !reader.failed) {
        explain_failure(client, code, false, err);
    } else if (code == CURLE_OK && reader.streaming) {
        error_as(err, ERROR_UNAVAILABLE, "the controller ended the stream");
    } else if (code == CURLE_OK) {
        error_set(err, "%s answered with no event stream", client->endpoint.url);
        json_decref(read_reply(client, err));
    }
    disconnect(client);
    return -1;
}

struct download {
    struct client *client;
    int fd;
    int errnum; /* Of a failed write. */
    uint64_t bytes;
};

static size_t save_download(char *data, size_t size, size_t count, void *context)
{
    struct download *download = context;
    long status = 0;
    curl_easy_getinfo(download->client->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status != 200)
        return collect(data, size, count, &download->client->reply);
    if (fd_write_all(download->fd, data, size * count) < 0) {
        download->errnum = errno;
        return 0;
    }
    uint64_t shown_mib = download->bytes >> 20;
    download->bytes += size * count;
    if (download->bytes >> 20 != shown_mib)
        progress_show("Downloading: %s MiB", count_text(download->bytes >> 20).text);
    return size * count;
}

int client_download(struct client *client, const char *route, int fd, struct error *err)
{
    if (connect_once(client, err) < 0)
        return -1;
    struct download download = {.client = client, .fd = fd};
    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, "");
    curl_easy_setopt(client->curl, CURLOPT_WRITEFUNCTION, save_download);
    curl_easy_setopt(client->curl, CURLOPT_WRITEDATA, &download);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(client->curl, CURLOPT_LOW_SPEED_TIME,
                     (long)(CLIENT_CHANGE_TIMEOUT_MS / SECOND_MS));
    CURLcode code = transfer(client, route);

    if (download.errnum)
        error_from_errno(err, download.errnum, "cannot write it");
    else if (code != CURLE_OK && download.bytes > 0)
        error_set(err, "the transfer broke off (%s); see musterd's log", curl_easy_strerror(code));
    else if (code != CURLE_OK)
        explain_failure(client, code, false, err);
    else if (download.bytes == 0)
        json_decref(read_reply(client, err));
    disconnect(client); /* Its options are no good for another request. */
    return code == CURLE_OK && download.bytes > 0 ? 0 : -1;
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
