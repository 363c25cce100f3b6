/* Whether a request may be served: the controller must be ready, and the sender must have the role
 * that the route demands. */
#ifndef API_FRAME_ACCESS_H
#define API_FRAME_ACCESS_H
#include "api/frame/frame.h"
#include "api/frame/route.h"
#include "http/server.h"

/* Fails with ERROR_UNAVAILABLE while the controller starts or stops, or its lease has lapsed. */
int api_check_ready(const struct api *api, struct error *err);

/* As api_check_ready(), but a route that is served even at such a time passes. */
int api_check_open(const struct api *api, const struct route *route, struct error *err);

/* Whether the exchange may use the route just now; if not, it has been refused. *user is NULL on
 * a route for anyone. */
bool api_authorize(struct api *api, struct http_exchange *exchange, const struct route *route,
                   const struct entry **user);

enum role user_role(const struct entry *user);
#endif
