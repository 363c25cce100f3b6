/* The controller's certificate authority, kept in its data folder. */
#ifndef CONTROLLER_AUTHORITY_H
#define CONTROLLER_AUTHORITY_H
#include <openssl/types.h>
#include <stdbool.h>

#include "base/text.h"

struct agent_name {
    char subcloud[NAME_LENGTH_MAX + 1];
    char host[NAME_LENGTH_MAX + 1];
};

/* Load it, or make it on the first start (`may_create`); DIR/ca.pem is its certificate. A crash
 * while making it leaves nothing that stops the next start. */
struct authority *authority_open(const char *data_folder, bool may_create, struct error *err);
void authority_free(struct authority *authority); /* Accepts NULL. */

/* A fresh key and certificate chain (PEM, to be freed) for serving HTTPS under these DNS names and
 * IP addresses (NULL-terminated). */
int authority_issue_server(const struct authority *authority, const char *const *names,
                           char **certificate, char **key, struct error *err);

/* TLS for the agent port, with a fresh key that never leaves memory. The caller frees it. */
SSL_CTX *authority_link_context(const struct authority *authority, struct error *err);

/* An agent's certificate (PEM, to be freed), and the CA's own (borrowed). */
char *authority_issue_agent(const struct authority *authority, const char *subcloud,
                            const char *host, EVP_PKEY *key, struct error *err);
const char *authority_pem(const struct authority *authority);

/* Whose certificate this is. ERROR_DENIED unless authority_issue_agent() made it. */
int authority_identify(const struct authority *authority, X509 *certificate,
                       struct agent_name *name, struct error *err);

/* A join token, to be freed. `addresses` are HOST:PORT, NULL-terminated. */
char *authority_join_token(const struct authority *authority, const char *const *addresses,
                           const char *secret);
#endif
