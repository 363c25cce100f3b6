/* TLS 1.3 for both ends of the agent link, and the names in its certificates. */
#ifndef LINK_TRANSPORT_TLS_H
#define LINK_TRANSPORT_TLS_H
#include <openssl/ssl.h>

#include "base/json.h"
#include "sys/pki.h"

/* The certificates that a peer shows are parsed before it is trusted. More fail the handshake. */
#define TLS_CHAIN_BYTES_MAX 16384
#define TLS_CONTROLLER_URI "urn:muster:controller"
#define TLS_AGENT_URI_PREFIX "urn:muster:agent:" /* Then SUBCLOUD/HOST. */

/* The handshake proves that a client holds the key of the certificate that it shows, if any, and
 * nothing more. The server must judge that certificate itself, and can then explain a refusal in
 * words, which a TLS alert cannot carry.
 *
 * `lineage` may be NULL. For each former root, newest first, it holds its successor's certificate
 * as it signed that, then its own. */
SSL_CTX *tls_server_context(X509 *certificate, EVP_PKEY *key, X509 *authority,
                            const STACK_OF(X509) * lineage, struct error *err);

SSL_CTX *tls_client_context(OSSL_LIB_CTX *library, struct error *err);

/* Whom a client trusts. It must outlive the connection. */
struct tls_trust {
    json_t *roots;         /* A list of the fingerprints of root certificates. */
    const char *objection; /* NULL, or why the last server was refused. */
};

/* A connection whose handshake succeeds only with the controller of a trusted root or of its
 * successors, whatever this machine's clock says. For a join there is no `certificate`. */
SSL *tls_client_new(SSL_CTX *context, struct tls_trust *trust, X509 *certificate, EVP_PKEY *key,
                    struct error *err);
#endif
