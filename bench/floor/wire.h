/* Frames over mutual TLS 1.3, laid out as in docs/internals/protocol.md. Each is one TLS record. */
#ifndef FLOOR_WIRE_H
#define FLOOR_WIRE_H
#include <event2/event.h>
#include <openssl/ssl.h>
#include <stdbool.h>

enum wire_type { WIRE_MESSAGE = 1, WIRE_PULSE, WIRE_ECHO };

struct wire;
struct wire_handlers {
    void (*opened)(struct wire *wire); /* Optional. The handshake is over. */
    void (*received)(struct wire *wire, enum wire_type type, bool wants_echo);
};

/* The first member of whatever its owner keeps for a connection. */
struct wire {
    SSL *tls;
    struct event *readable;
    const struct wire_handlers *handlers;
};

/* Exits unless it holds. */
void require(bool holds, const char *what);

/* Shows the key and certificate in the file `identity`, and trusts ca.pem. */
SSL_CTX *wire_context_new(const SSL_METHOD *method, const char *identity);

/* Starts the handshake on a connected, non-blocking socket. */
void wire_open(struct wire *wire, struct event_base *loop, SSL_CTX *context, int fd,
               const struct wire_handlers *handlers);

void wire_send(struct wire *wire, enum wire_type type, bool wants_echo);
#endif
