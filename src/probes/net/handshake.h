/* One TLS handshake on the event loop, to see which certificates a server presents. The server must
 * prove that it holds the leaf's key, unless it demands a client certificate before it can; nothing
 * else is verified here. */
#ifndef PROBES_NET_HANDSHAKE_H
#define PROBES_NET_HANDSHAKE_H
#include <openssl/ssl.h>

#include "sys/resolver.h"

/* The members are borrowed for the whole handshake, but for the texts, which are copied. */
struct handshake_request {
    struct event_base *loop;
    struct resolver *resolver;
    SSL_CTX *context;        /* From handshake_context_new(). */
    const char *address;     /* HOST:PORT */
    const char *server_name; /* Sent to the server, unless it is an IP address. */
    const char *starttls;    /* Optional: the protocol in which to ask for TLS first. */
    int64_t deadline_ms;     /* Only shared out among the addresses; the caller enforces it. */
};

/* The callback gets the chain, leaf first and never empty, or an error; either only for the time of
 * the call. ERROR_UNAVAILABLE means that the server was not reached. The handshake is gone by
 * then. */
typedef void handshake_done(void *context, STACK_OF(X509) * served, const struct error *err);

NEVER_NULL SSL_CTX *handshake_context_new(void);

/* Returns NULL if it cannot start. Otherwise `done` is called once, later. */
struct handshake *handshake_start(const struct handshake_request *request, handshake_done *done,
                                  void *context, struct error *err);

/* Say what the handshake still waits for: "no connection to 192.0.2.1:443". */
void handshake_describe_wait(const struct handshake *handshake, struct error *err);

/* `done` will not be called. Accepts NULL. */
void handshake_cancel(struct handshake *handshake);
#endif
