#include "api/frame/listener.h"

#include <stdlib.h>

#include "api/frame/access.h"
#include "api/frame/request.h"
#include "sys/clock.h"

/* A server under a former certificate stays until its connections have ended, and an event stream
 * may never end. Beyond this many servers, the oldest are closed with their connections. */
#define SERVERS_MAX 8

static void refuse_method(struct http_exchange *exchange, const char *allowed)
{
    http_refuse(exchange, 405, "%.200s takes %s, not %.20s", http_path(exchange), allowed,
                http_method(exchange));
    http_reply_header(exchange, "Allow", allowed);
}

static void dispatch(void *context, struct http_exchange *exchange)
{
    const struct api_listener *listener = context;
    struct api *api = listener->api;
    if (listener->router->serve_static && listener->router->serve_static(exchange))
        return;
    struct buf allowed = {0};
    const struct entry *user;
    const struct route *route =
        route_find(listener->router->routes, http_method(exchange), http_path(exchange), &allowed);
    if (!route && allowed.length > 0)
        refuse_method(exchange, buf_text(&allowed));
    else if (!route)
        listener->router->refuse_path(exchange);
    else if (api_authorize(api, exchange, route, &user))
        request_start(api, exchange, route, user);
    buf_fini(&allowed);
}

static int add_server(struct api_listener *listener, struct http_server *server)
{
    if (!server)
        return -1;
    listener->servers =
        xreallocarray(listener->servers, listener->server_count + 1, sizeof(server));
    listener->servers[listener->server_count++] = server;
    return 0;
}

int listeners_add(struct api *api, const struct router *router, int listening_fd,
                  const char *certificate, const char *key, struct error *err)
{
    struct api_listener *listener = NEW(struct api_listener);
    *listener = (struct api_listener){
        .api = api, .router = router, .secure = certificate != NULL, .next = api->listeners};
    random_fill(listener->signing_key, sizeof(listener->signing_key));
    api->listeners = listener;
    struct http_server_config config = {
        .loop = api->loop,
        .certificate = certificate,
        .key = key,
        .connections_max = api->connections_max,
        .on_request = dispatch,
        .refuse = router->refuse,
        .context = listener,
    };
    return add_server(listener, http_server_new(&config, listening_fd, err));
}

static void free_spent_servers(struct api_listener *listener)
{
    size_t kept = 0,
           excess = listener->server_count > SERVERS_MAX ? listener->server_count - SERVERS_MAX : 0;
    for (size_t i = 0; i < listener->server_count; i++) {
        struct http_server *server = listener->servers[i];
        if (http_server_is_succeeded(server) && (excess || !http_server_connections(server))) {
            http_server_free(server);
            excess -= excess > 0;
        } else {
            listener->servers[kept++] = server;
        }
    }
    listener->server_count = kept;
}

int listeners_renew_certificate(struct api *api, const char *certificate, const char *key,
                                struct error *err)
{
    for (struct api_listener *listener = api->listeners; listener; listener = listener->next) {
        if (!listener->secure)
            continue;
        free_spent_servers(listener);
        struct http_server *last = listener->servers[listener->server_count - 1];
        if (add_server(listener, http_server_succeed(last, certificate, key, err)) < 0)
            return -1;
    }
    return 0;
}

size_t listeners_connection_count(const struct api *api)
{
    size_t connections = 0;
    for (const struct api_listener *listener = api->listeners; listener;
         listener = listener->next) {
        for (size_t i = 0; i < listener->server_count; i++)
            connections += http_server_connections(listener->servers[i]);
    }
    return connections;
}

void listeners_free(struct api *api)
{
    for (struct api_listener *listener; (listener = api->listeners); free(listener)) {
        api->listeners = listener->next;
        for (size_t i = 0; i < listener->server_count; i++)
            http_server_free(listener->servers[i]);
        free(listener->servers);
    }
}
