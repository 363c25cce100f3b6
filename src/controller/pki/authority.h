/* The controller's certificate authority: what it issues under its roots, and what it accepts. */
#ifndef CONTROLLER_PKI_AUTHORITY_H
#define CONTROLLER_PKI_AUTHORITY_H
#include <openssl/types.h>

#include "controller/pki/roots.h"

struct agent_name {
    char subcloud[NAME_LENGTH_MAX + 1];
    char host[NAME_LENGTH_MAX + 1];
};

/* Only ca_rotation.c changes an authority, by giving it new roots. Others read its fields. */
struct authority {
    char *pem_path; /* Where HTTPS clients find what to trust. */
    struct roots roots;
    int64_t agent_lifetime_ms;
};

/* The record of ROOTS_KEY or SERVICE_CA_KEY (borrowed), or NULL before the first start. */
json_t *authority_record(const struct core *core, const char *key);

/* Make an authority from the roots' record, and write the roots to `pem_path`. */
struct authority *authority_new(json_t *record, const char *pem_path, int64_t agent_lifetime_ms,
                                struct error *err);
void authority_free(struct authority *authority); /* Accepts NULL. */

/* Replace the roots with those of a later record. */
int authority_load_roots(struct authority *authority, json_t *record, struct error *err);

/* Write what roots_trusted_pem() gave. It waits for the disk, and any thread may call it. */
int authority_publish(const char *pem_path, const char *pem, struct error *err);

/* How long the controller's own certificates last, for HTTPS and for the agent port. */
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
void authority_add_to_message(const struct authority *authority, const X509 *certificate,
                              json_t *message);

/* Whom the certificate claims to be for. Only the key's registration can bear that out. */
int authority_read_name(const X509 *certificate, struct agent_name *name, struct error *err);

/* The trusted root that gave this certificate to an agent (borrowed), or NULL. */
X509 *authority_find_signer(const struct authority *authority, X509 *certificate);

/* A join token, to be freed. `addresses` are HOST:PORT, NULL-terminated. */
char *authority_join_token(const struct authority *authority, const char *const *addresses,
                           const char *secret);
#endif
