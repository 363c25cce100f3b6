/* An admin's requests to the dcmanager routes, one on each line: a method, a path, and any body,
 * with a space between them. A body that starts with '&' is sent as a form: &NAME=VALUE&..., with
 * '|' for a line's end. They reach the real API and core over a Unix socket of our own.
 *
 * No request is the server's fault. One that is refused changes nothing that the user asked for,
 * every change is an event with the user's name, and all that is stored loads again. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/api.h"
#include "base/digest.h"
#include "core/model/state.h"
#include "dcmanager/router.h"
#include "live_core.h"
#include "patchfile/patch_file.h"
#include "sys/file_store.h"
#include "sys/pool.h"

#define REQUESTS_MAX 16
#define PASSWORD "the-token"
#define BOUNDARY "the-boundary"
#define TOKEN_HEADER "X-Subject-Token: "

#define SITE "{\"access\": \"starlingx\", \"address\": \"192.0.2.1\", \"credentials\": \"login\""
#define PATCH "\"payload\": \"ostree\", \"sw_version\": \"22.12\", \"status\": \"REL\""
#define RECORDS                                                             \
    "{\"user/admin\": {\"role\": \"admin\", \"token_sha256\": \"%s\"},"     \
    " \"check/k8s\": {\"kind\": \"kubernetes\", \"version\": \"v1.29.2\"}," \
    " \"check/root\": {\"kind\": \"kube-rootca\"},"                         \
    " \"secret/login\": {\"value\": \"{}\"},"                               \
    " \"group/stores\": {\"max_parallel\": 2},"                             \
    " \"subcloud/a\": " SITE ", \"group\": \"stores\"},"                    \
    " \"subcloud/b\": " SITE ", \"management\": \"unmanaged\"},"            \
    " \"subcloud/c\": {}, \"subcloud/c/host/h\": {},"                       \
    " \"catalogue/patch\": {\"P1\": {\"state\": \"Applied\", " PATCH "},"   \
    " \"P2\": {\"state\": \"Available\", \"requires\": [\"P1\"], " PATCH "}}}"

struct service {
    struct live_core live;
    struct api_config config;
    struct api *api;
    struct sockaddr_storage address;
    socklen_t address_length;
    char *token;
};

/* With no name given, the kernel picks an abstract one that is free. */
static int listen_privately(struct service *service)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    service->address_length = sizeof(service->address);
    bool listens =
        bind(fd, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) == 0 &&
        listen(fd, 1) == 0 &&
        getsockname(fd, (struct sockaddr *)&service->address, &service->address_length) == 0;
    assert(listens);
    return fd;
}

/* They put every check out of sync, so that there is a strategy to make. */
static json_t *outdated_facts(void)
{
    static json_t *facts;
    if (!facts)
        facts =
            json_pack("{ss ss ss ss s{} s[s]}", "cluster", "v1.28.4", "state", "active", "validity",
                      "expired", "payload", "ostree", "patches", "releases", "22.12");
    return facts;
}

static void start(struct service *service)
{
    static const struct patch_keys no_keys;
    static const struct controller_stats stats;
    struct error err;
    char *records = xasprintf(RECORDS, digest_of(PASSWORD, strlen(PASSWORD)).hex);
    service->live = live_core_start(records, outdated_facts());
    live_core_wait(&service->live, MINUTE_MS); /* For the first polls and audits. */
    free(records);
    struct event_base *loop = event_base_new();
    struct pool *pool = pool_new(loop, 1, &err);
    service->config = (struct api_config){.loop = loop,
                                          .core = service->live.core,
                                          .pool = pool,
                                          .patch_pool = pool,
                                          .files = file_store_open(scratch_folder(), NULL, &err),
                                          .patch_keys = &no_keys,
                                          .stats = &stats,
                                          .connections_max = REQUESTS_MAX};
    service->api = api_new(&service->config);
    int rc =
        api_serve(service->api, &dcmanager_router, listen_privately(service), NULL, NULL, &err);
    assert(rc == 0);
}

static void stop(struct service *service)
{
    api_stop(service->api);
    pool_free(service->config.pool);
    api_free(service->api);
    file_store_close(service->config.files);
    event_base_free(service->config.loop);
    free(service->token);
    live_core_restart(&service->live);
    live_core_fini(&service->live);
}

static void write_form(struct buf *out, char *fields)
{
    for (char *bar = fields; (bar = strchr(bar, '|'));)
        *bar = '\n';
    while (fields) {
        char *value = strsep(&fields, "&");
        const char *name = strsep(&value, "=");
        buf_printf(out,
                   "--" BOUNDARY "\r\nContent-Disposition: form-data; name=\"%s\"\r\n\r\n%s\r\n",
                   name, value ? value : "");
    }
    buf_add_text(out, "--" BOUNDARY "--\r\n");
}

static void write_request(struct buf *out, char *line, const char *token)
{
    const char *method = strsep(&line, " "), *path = line ? strsep(&line, " ") : "/";
    bool is_form = line && line[0] == '&';
    struct buf body = {0};
    if (is_form)
        write_form(&body, line + 1);
    else if (line)
        buf_add_text(&body, line);
    buf_printf(out,
               "%s %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nX-Auth-Token: %s\r\n"
               "Content-Type: %s\r\nContent-Length: %zu\r\n\r\n%s",
               method, path, token,
               is_form ? "multipart/form-data; boundary=" BOUNDARY : "application/json",
               body.length, buf_text(&body));
    buf_fini(&body);
}

/* Takes the reply up to its end, which is when the server hangs up. */
static void exchange(struct service *service, char *line, struct buf *reply)
{
    struct buf request = {0};
    write_request(&request, line, service->token ? service->token : "none");
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    bool sent = connect(fd, (struct sockaddr *)&service->address, service->address_length) == 0 &&
                write(fd, request.data, request.length) == (ssize_t)request.length;
    assert(sent);
    buf_fini(&request);

    char piece[4096];
    for (ssize_t length = -1; length != 0;) {
        event_base_loop(service->config.loop, EVLOOP_NONBLOCK);
        live_core_settle(&service->live);
        length = read(fd, piece, sizeof(piece));
        if (length > 0)
            buf_add(reply, piece, (size_t)length);
        else if (length < 0 && errno != EAGAIN)
            break;
    }
    close(fd);
}

static void log_in(struct service *service)
{
    char line[] =
        "POST /v3/auth/tokens {\"auth\": {\"identity\": {\"token\": {\"id\": \"" PASSWORD "\"}}}}";
    struct buf reply = {0};
    exchange(service, line, &reply);
    const char *token = strstr(buf_text(&reply), TOKEN_HEADER);
    assert(token);
    token += strlen(TOKEN_HEADER);
    service->token = xstrndup(token, strcspn(token, "\r"));
    buf_fini(&reply);
}

static size_t count_user_events(const struct event_log *events)
{
    size_t count = 0;
    for (size_t i = 0; i < events->count; i++)
        count += text_equal(event_log_at(events, i)->user, "admin");
    return count;
}

/* The records, but for those that change with no request: a rollout's progress, facts, verdicts. */
static uint64_t hash_declared(const struct live_core *live)
{
    json_t *declared = json_object();
    INDEX_FOREACH(const struct entry, record, &live->records) {
        const char *key = record->name;
        if (!text_starts_with(key, "meta/") && !text_starts_with(key, "event/") &&
            !text_starts_with(key, "rollout/") && !strstr(key, "/verdicts") &&
            !strstr(key, "/facts/"))
            json_object_set(declared, key, record->body);
    }
    uint64_t hash = json_hash(declared);
    json_decref(declared);
    return hash;
}

static void try_request(struct service *service, char *line)
{
    const struct event_log *log = &service->live.core->events;
    bool only_reads = text_starts_with(line, "GET "); /* Which may give dcmanager's ids out. */
    size_t events = count_user_events(log);
    uint64_t declared = hash_declared(&service->live);
    struct buf reply = {0};
    exchange(service, line, &reply);

    const char *text = buf_text(&reply), *space = strchr(text, ' ');
    long status = space ? strtol(space, NULL, 10) : 0;
    assert(status != 500 && status != 503);
    const char *body = strstr(text, "\r\n\r\n");
    const char *json_type = strstr(text, "Content-Type: application/json");
    if (body && body[4] && json_type && json_type < body) {
        json_t *json = json_loads(body, JSON_DECODE_ANY, NULL);
        assert(json);
        json_decref(json);
    }
    events = count_user_events(log) - events;
    assert(events <= (status == 200 && !only_reads));
    assert(events == 1 || only_reads || hash_declared(&service->live) == declared);
    buf_fini(&reply);
}

void fuzz(struct input input)
{
    struct service service = {0};
    start(&service);
    log_in(&service);
    for (size_t i = 0; i < REQUESTS_MAX && input.text; i++) {
        char *line = strsep(&input.text, "\n");
        if (*line && !strchr(line, '\r')) /* The target `request` tries the framing of HTTP. */
            try_request(&service, line);
    }
    stop(&service);
}
