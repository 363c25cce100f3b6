/* What the owner of an HTTP server gives it. */
#ifndef HTTP_SERVER_CONFIG_H
#define HTTP_SERVER_CONFIG_H
#include <event2/event.h>

#include "base/error.h"

struct http_exchange;

struct http_server_config {
    struct event_base *loop;
    const char *certificate; /* PEM chain and key, copied. NULL for plain HTTP. */
    const char *key;
    size_t connections_max; /* Up to an eighth more may be open, while they are being closed. */

    /* A request's head has arrived: call http_accept(), or reply to refuse it. */
    void (*on_request)(void *context, struct http_exchange *exchange);
    /* Optional: replies to every refusal, for clients that cannot read problem documents. */
    void (*refuse)(struct http_exchange *exchange, unsigned status, const struct error *err);
    void *context;
};
#endif
