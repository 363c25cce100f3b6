/* The controller's certificate authority: what it issues under its roots, and what it accepts. */
#ifndef CONTROLLER_AUTHORITY_H
#define CONTROLLER_AUTHORITY_H
#include <openssl/types.h>

#include "controller/roots.h"

#define AGENT_LIFETIME_DEFAULT_MS (365 * DAY_MS)
#define AGENT_LIFETIME_MIN_MS (5 * SECOND_MS)
#define AGENT_LIFETIME_MAX_MS (3650 * DAY_MS)

struct agent_name {
    char subcloud[NAME_LENGTH_MAX + 1];
    char host[NAME_LENGTH_MAX + 1];
};

/* Others only read it, but for the steward, which takes `roots` through a rotation. */
struct authority {
    char *folder;
    struct roots roots;
    int64_t agent_lifetime_ms;
};

/* Load it, or make it on the first start (`may_create`). A crash while making it leaves nothing
 * that stops the next start. */
struct authority *authority_open(const char *data_folder, bool may_create,
                                 int64_t agent_lifetime_ms, struct error *err);
void authority_free(struct authority *authority); /* Accepts NULL. */

/* How long the next two last from when they are issued. */
int64_t authority_server_lifetime_ms(const struct authority *authority);

/* A fresh key and certificate chain (PEM, to be freed) for serving HTTPS under these DNS names and
 * IP addresses (NULL-terminated). */
int authority_issue_server(const struct authority *authority, const char *const *names,
                           char **certificate, char **key, struct error *err);

/* TLS for the agent port, with a fresh key that never leaves memory. The caller frees it. */
SSL_CTX *authority_link_context(const struct authority *authority, struct error *err);

X509 *authority_issue_agent(const struct authority *authority, const char *subcloud,
                            const char *host, EVP_PKEY *key, struct error *err);

/* Add the roots to trust, and `certificate` unless that is NULL, to a message for an agent. */
void authority_enclose(const struct authority *authority, const X509 *certificate, json_t *message);

/* Whom the certificate claims to be for. Only the key's registration can bear that out. */
int authority_read_name(const X509 *certificate, struct agent_name *name, struct error *err);

/* The trusted root that gave this certificate to an agent (borrowed), or NULL. */
X509 *authority_find_signer(const struct authority *authority, X509 *certificate);

/* A join token, to be freed. `addresses` are HOST:PORT, NULL-terminated. */
char *authority_join_token(const struct authority *authority, const char *const *addresses,
                           const char *secret);
#endif
