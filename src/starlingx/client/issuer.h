/* A subcloud's `issuer`: the root CA that signs its intermediate CA. The subcloud makes the
 * certificate of its admin endpoints from that intermediate by itself.
 *
 * `secret` is the text of the secret: {"certificate": PEM, "key": PEM}, or NULL if that does
 * not exist. No error quotes it. */
#ifndef STARLINGX_CLIENT_ISSUER_H
#define STARLINGX_CLIENT_ISSUER_H
#include "base/json.h"
#include "sys/pki.h"

struct issuer {
    X509 *root;
    EVP_PKEY *key;
};

/* Fails unless the secret holds a self-signed CA that a subcloud's chain can end at, and its key.
 * Call issuer_fini() either way. */
int issuer_read(struct issuer *issuer, const char *secret, struct error *err);
void issuer_fini(struct issuer *issuer);

/* The PEM of all that connections to a polled subcloud (core/health/poll.h) trust: its `ca`, and
 * its issuer's root. NULL stands for the system's CAs. To be freed. */
char *issuer_trust_pem(json_t *settings);

/* The common name that StarlingX gives the intermediate of this region or subcloud. To be freed. */
char *intermediate_name(const char *owner);
bool is_intermediate_name(const char *common_name);

/* A new intermediate and its key, as the body of sysinv's certificate_renew. It blocks. */
json_t *issuer_make_delivery(const struct issuer *issuer, const char *owner, int64_t wall_ms,
                             struct digest *fingerprint, struct error *err);
#endif
