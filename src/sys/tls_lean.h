/* A trimmed OpenSSL library context, which makes handshakes cheaper. For the key of each
 * certificate that it parses, OpenSSL before 3.2 walks every decoder, key type and cipher that it
 * has. A context with only those that TLS uses makes the walk short. The algorithms are still the
 * default provider's own. docs/internals/hand-made-parts.md says what it saves. */
#ifndef SYS_TLS_LEAN_H
#define SYS_TLS_LEAN_H
#include <openssl/types.h>

/* The context to give SSL_CTX_new_ex(). It cannot read PEM or a private key, and lasts as long as
 * the process. Returns NULL, which means the usual context, if OpenSSL has no need of trimming or
 * the system has chosen other providers, as for FIPS. */
OSSL_LIB_CTX *tls_lean_library(void);
#endif
