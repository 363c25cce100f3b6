/* The door: which route a request is for, and whether its sender may use it. */
#include "api/api.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "api/frame/request.h"
#include "base/digest.h"
#include "core/plan.h"
#include "sys/clock.h"

#define SERVERS_MAX 8 /* With those that only finish connections under a former certificate. */
#define TOKEN_BYTES 32
#define BEARER "Bearer "

enum role user_role(const struct entry *user)
{
    return text_equal(json_get_text(user->body, "role"), "admin") ? ROLE_ADMIN : ROLE_READER;
}

const char *api_bearer_token(const struct http_exchange *exchange)
{
    const char *header = http_header(exchange, "Authorization");
    if (!header || strncasecmp(header, BEARER, strlen(BEARER)) != 0)
        return NULL;
    return header + strlen(BEARER) + strspn(header + strlen(BEARER), " ");
}

static const struct entry *authenticate(const struct fleet *fleet, struct http_exchange *exchange)
{
    const char *token = api_bearer_token(exchange);
    const char *problem = "no token was sent; add the header \"Authorization: Bearer TOKEN\"";
    if (token) {
        struct digest hash = digest_of(token, strlen(token));
        const struct entry *user = user_authenticate(fleet, hash.hex);
        if (user)
            return user;
        problem = "the token is wrong, or its user was deleted; an admin can make a new one with "
                  "\"muster user create\"";
    }
    http_refuse(exchange, 401, "%s", problem);
    http_reply_header(exchange, "WWW-Authenticate", "Bearer");
    return NULL;
}

static bool lease_has_lapsed(const struct api *api)
{
    return !api->core_is_gone && api->config.core->lapsed;
}

int api_check_ready(const struct api *api, struct error *err)
{
    if (lease_has_lapsed(api))
        return error_as(
            err, ERROR_UNAVAILABLE,
            "this controller has lost its database, and shows and changes nothing until "
            "that is back; `muster alarm list` says more");
    if (!api->stopping && core_is_ready(api->config.core))
        return 0;
    return error_as(err, ERROR_UNAVAILABLE, "the controller is %s; try again shortly",
                    api->stopping ? "stopping" : "starting");
}

int api_check_open(const struct api *api, const struct route *route, struct error *err)
{
    bool exempt = route->role == ROLE_ANYONE || (route->outlasts_lease && lease_has_lapsed(api));
    return exempt ? 0 : api_check_ready(api, err);
}

bool api_authorize(struct api *api, struct http_exchange *exchange, const struct route *route,
                   const struct entry **user)
{
    *user = NULL;
    if (route->role == ROLE_ANYONE)
        return true;
    struct error err;
    if (api_check_open(api, route, &err) < 0) {
        api_reply_error(exchange, &err);
        return false;
    }
    const struct door *door = http_context(exchange);
    *user = door->dialect->authenticate(&api->config.core->fleet, exchange);
    if (*user && user_role(*user) > route->role) {
        http_refuse(exchange, 403, "%s is a reader, and this needs an admin's token",
                    (*user)->name);
        return false;
    }
    return *user != NULL;
}

void api_reply_error(struct http_exchange *exchange, const struct error *err)
{
    static const unsigned statuses[] = {
        [ERROR_FAILED] = 500,   [ERROR_INVALID] = 400, [ERROR_NOT_FOUND] = 404,
        [ERROR_CONFLICT] = 409, [ERROR_DENIED] = 403,  [ERROR_UNAVAILABLE] = 503,
    };
    bool may_pass = error_is_shortage(err) || err->errnum == ENOSPC || err->errnum == EDQUOT;
    http_reply_error(exchange, statuses[may_pass ? ERROR_UNAVAILABLE : err->kind], err);
}

static void refuse_method(struct http_exchange *exchange, const char *allowed)
{
    http_refuse(exchange, 405, "%.200s takes %s, not %.20s", http_path(exchange), allowed,
                http_method(exchange));
    http_reply_header(exchange, "Allow", allowed);
}

static void refuse_path(struct http_exchange *exchange)
{
    const char *path = http_path(exchange);
    const char *nearest = route_guess(path);
    if (nearest)
        http_refuse(exchange, 404, "there is no route %.200s; did you mean %s?", path, nearest);
    else
        http_refuse(exchange, 404, "there is no route %.200s; openapi.yaml lists them all", path);
}

const struct dialect muster_dialect = {
    .routes = muster_routes, .authenticate = authenticate, .refuse_path = refuse_path};

static void admit(void *context, struct http_exchange *exchange)
{
    const struct door *door = context;
    struct api *api = door->api;
    if (door->dialect == &muster_dialect && dashboard_serve(exchange))
        return;
    struct buf allowed = {0};
    const struct entry *user;
    const struct route *route =
        route_find(door->dialect->routes, http_method(exchange), http_path(exchange), &allowed);
    if (!route && allowed.length > 0)
        refuse_method(exchange, buf_text(&allowed));
    else if (!route)
        door->dialect->refuse_path(exchange);
    else if (api_authorize(api, exchange, route, &user))
        request_start(api, exchange, route, user);
    buf_fini(&allowed);
}

struct api *api_new(const struct api_config *config)
{
    struct api *api = NEW(struct api);
    api->config = *config;
    api->slice_due = evtimer_new(config->loop, request_resume_next, api);
    list_init(&api->unfinished);
    list_init(&api->followers);
    return api;
}

static int add_server(struct door *door, struct http_server *server)
{
    if (!server)
        return -1;
    door->servers = xreallocarray(door->servers, door->server_count + 1, sizeof(server));
    door->servers[door->server_count++] = server;
    return 0;
}

int api_serve(struct api *api, const struct dialect *dialect, int listening_fd,
              const char *certificate, const char *key, struct error *err)
{
    struct door *door = NEW(struct door);
    *door = (struct door){
        .api = api, .dialect = dialect, .secure = certificate != NULL, .next = api->doors};
    random_fill(door->key, sizeof(door->key));
    api->doors = door;
    struct http_server_config config = {
        .loop = api->config.loop,
        .certificate = certificate,
        .key = key,
        .connections_max = api->config.connections_max,
        .admit = admit,
        .refuse = dialect->refuse,
        .context = door,
    };
    if (dialect == &muster_dialect)
        dashboard_set_socket(&api->dashboard, listening_fd, door->secure);
    return add_server(door, http_server_new(&config, listening_fd, err));
}

static void free_spent_servers(struct door *door)
{
    size_t kept = 0,
           excess = door->server_count > SERVERS_MAX ? door->server_count - SERVERS_MAX : 0;
    for (size_t i = 0; i < door->server_count; i++) {
        struct http_server *server = door->servers[i];
        if (http_server_is_succeeded(server) && (excess || !http_server_connections(server))) {
            http_server_free(server);
            excess -= excess > 0;
        } else {
            door->servers[kept++] = server;
        }
    }
    door->server_count = kept;
}

int api_renew_certificate(struct api *api, const char *certificate, const char *key,
                          struct error *err)
{
    for (struct door *door = api->doors; door; door = door->next) {
        if (!door->secure)
            continue;
        free_spent_servers(door);
        struct http_server *last = door->servers[door->server_count - 1];
        if (add_server(door, http_server_succeed(last, certificate, key, err)) < 0)
            return -1;
    }
    return 0;
}

void api_stop(struct api *api)
{
    api->stopping = true;
}

void api_leave_core(struct api *api)
{
    api->stopping = api->core_is_gone = true;
}

void api_free(struct api *api)
{
    if (!api)
        return;
    api_stop(api);
    for (struct door *door; (door = api->doors); free(door)) {
        api->doors = door->next;
        for (size_t i = 0; i < door->server_count; i++)
            http_server_free(door->servers[i]);
        free(door->servers);
    }
    event_free(api->slice_due);
    json_decref(api->archive_totals);
    json_decref(api->patches.released);
    dashboard_fini(&api->dashboard);
    free(api);
}

char *api_token_new(void)
{
    unsigned char random[TOKEN_BYTES];
    char *token = xmalloc(2 * sizeof(random) + 1);
    random_fill(random, sizeof(random));
    hex_encode(token, random, sizeof(random));
    return token;
}
