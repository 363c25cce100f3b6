/* The HTTP API, which runs on the loop that owns the core. frame/ takes a request through the steps
 * of its route, resources/ has a file for each resource, and router.c names them all. */
#ifndef API_API_H
#define API_API_H
#include "api/frame/token.h"
#include "api/resources/config.h"

struct router;

struct api *api_new(const struct api_config *config);

extern const struct router muster_router; /* Muster's own API, and the dashboard. */

/* Serve on a listening socket, which the API then owns: HTTPS if given a certificate chain and
 * key (PEM, copied), else plain HTTP. The router must outlast the API. */
int api_serve(struct api *api, const struct router *router, int listening_fd,
              const char *certificate, const char *key, struct error *err);

/* Give new connections to every HTTPS socket another certificate. Connections that are open keep
 * the old one. */
int api_renew_certificate(struct api *api, const char *certificate, const char *key,
                          struct error *err);

/* Call this after each run of the core, so that the event streams send its new events. */
void api_notice_events(struct api *api);

/* Shut-down: api_stop() refuses new requests; the caller lets the core and the pools finish what
 * they hold, and frees the pools; api_leave_core() comes before the core is freed; api_free() sends
 * what answers it can and closes. */
void api_stop(struct api *api);
void api_leave_core(struct api *api);
void api_free(struct api *api); /* Accepts NULL. */

#endif
