/* Protects the event loop from a TLS peer. A peer can send handshake messages without end, and
 * OpenSSL reads them all within one call, even on a non-blocking socket. */
#ifndef SYS_TLS_GUARD_H
#define SYS_TLS_GUARD_H
#include <openssl/types.h>

/* An honest handshake has about ten messages. Tickets and key updates count too. */
#define TLS_HANDSHAKE_MESSAGES_MAX 64

/* Make each connection of this context fail once it has received more than that many messages. */
void tls_guard(SSL_CTX *context);

/* The key exchanges to offer, cheapest first. A system's own list may lead with P-384, which makes
 * a probe cost four times as much. */
#define TLS_CLIENT_GROUPS "X25519:P-256:P-384:P-521:X448"
#endif
