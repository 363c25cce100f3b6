/* One connection that is kept open between GETs that follow each other, to save a TLS handshake
 * while the address and the trust stay the same. */
#ifndef HTTP_CLIENT_KEPT_CONNECTION_H
#define HTTP_CLIENT_KEPT_CONNECTION_H
#include <openssl/types.h>
#include <stdbool.h>

/* It starts zeroed, and serves one call at a time. */
struct http_kept_connection {
    /* A CURLSH of its own, which is emptied before it could hold a second connection. */
    void *cache;
    char *address;
    X509_STORE *trusted;
};

/* Hang up. No call may be using the connection. */
void http_kept_connection_fini(struct http_kept_connection *kept);

/* The CURLSH for a transfer to `address` under `trusted`, which may be NULL. A connection to
 * another address, or one made under other trust, is closed first. */
void *http_kept_connection_cache_for(struct http_kept_connection *kept, const char *address,
                                     X509_STORE *trusted);
#endif
