/* Sets of trusted certificates, kept for reuse: reading the system's takes about 100 ms. */
#ifndef PROBES_NET_TRUST_H
#define PROBES_NET_TRUST_H
#include <openssl/x509_vfy.h>

#include "base/json.h"

/* What `ca` says for the CA that signs service certificates. The controller then adds that CA's PEM
 * to the probe's input under OWN_CA_KEY. */
#define OWN_CA_WORD "muster"
#define OWN_CA_KEY "muster_ca"

NEVER_NULL struct trust_cache *trust_cache_new(void);
void trust_cache_free(struct trust_cache *cache);

/* The certificates in `pem`, or the system's for NULL. It may block, and is safe from any thread.
 * The caller frees the store, which is shared, with X509_STORE_free(). */
X509_STORE *trust_get(struct trust_cache *cache, const char *pem, struct error *err);

/* As trust_get(), for what `input` has under `key`, which may be OWN_CA_WORD. */
X509_STORE *trust_get_named(struct trust_cache *cache, json_t *input, const char *key,
                            struct error *err);
#endif
