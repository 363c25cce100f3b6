/* What a served chain of certificates shows, as the facts that checks/chain.h describes. */
#ifndef PROBES_NET_CHAIN_H
#define PROBES_NET_CHAIN_H
#include <openssl/x509_vfy.h>

#include "base/json.h"

/* `served` starts with the leaf. `name` is the host name or IP address that the leaf should be for,
 * or NULL for any. No clock is read. It may read the system's folder of CAs. */
json_t *chain_examine(STACK_OF(X509) * served, X509_STORE *trusted, const char *name);
#endif
