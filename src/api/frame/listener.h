/* A listening socket of the API. It finds each request's route in its router, has the sender
 * authorized and starts the request. http_context() of an exchange is its listener. */
#ifndef API_FRAME_LISTENER_H
#define API_FRAME_LISTENER_H
#include "api/frame/frame.h"
#include "api/frame/router.h"

struct api_listener {
    struct api *api;
    const struct router *router;
    bool secure;                   /* It speaks HTTPS. */
    unsigned char signing_key[32]; /* Random, for a router to sign what it hands out. */

    /* The rest is listener.c's. A server has one certificate, so each renewal adds a server. */
    struct http_server **servers; /* The last takes new connections. */
    size_t server_count;
    struct api_listener *next;
};

/* Add a listener to api->listeners. The arguments are those of api_serve(). */
int listeners_add(struct api *api, const struct router *router, int listening_fd,
                  const char *certificate, const char *key, struct error *err);

/* As api_renew_certificate(). */
int listeners_renew_certificate(struct api *api, const char *certificate, const char *key,
                                struct error *err);

size_t listeners_connection_count(const struct api *api);

/* Close every listener, which ends all requests. */
void listeners_free(struct api *api);
#endif
