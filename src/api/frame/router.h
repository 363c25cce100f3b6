/* A router is what one listener serves: its routes, how their senders prove who they are, and how
 * a refusal is worded. All routers share the users, the limits and the ordered writer. */
#ifndef API_FRAME_ROUTER_H
#define API_FRAME_ROUTER_H
#include "api/frame/route.h"
#include "http/server.h"

struct router {
    const struct route *const *routes; /* Tables of routes, then NULL. */

    /* Optional: reply to a request for a static file. Returns false for any other request. */
    bool (*serve_static)(struct http_exchange *exchange);

    /* Returns the user who sent the request, or NULL once it has refused the exchange. */
    const struct entry *(*authenticate)(const struct fleet *fleet, struct http_exchange *exchange);

    /* Reply to a request for a path that no route has. */
    void (*refuse_path)(struct http_exchange *exchange);

    /* Optional: write every error reply, as `refuse` in struct http_server_config does. */
    void (*refuse)(struct http_exchange *exchange, unsigned status, const struct error *err);
};
#endif
