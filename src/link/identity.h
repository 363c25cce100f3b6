/* What an agent keeps in its state folder. Each file is replaced whole, and only these names are
 * read, so a crash leaves the last complete state:
 *   key.pem        saved before the join, so that a repeated join shows the same key
 *   identity.json  the join's result: subcloud, host, addresses, certificate, ca
 *   epoch          the highest that the controller has shown */
#ifndef LINK_IDENTITY_H
#define LINK_IDENTITY_H
#include <sys/types.h>

#include "base/json.h"
#include "sys/pki.h"

/* file_replace(), or a stand-in for it. */
typedef int file_saver(const char *path, const void *data, size_t length, mode_t mode,
                       struct error *err);

struct identity {
    char *folder;
    file_saver *save;
    EVP_PKEY *key;

    /* These are NULL or zero until it has joined. */
    X509 *certificate;
    char *subcloud, *host;
    json_t *addresses;
    struct digest authority; /* The fingerprint of the CA's certificate. */
    int64_t epoch;
};

/* Load what the folder holds; the caller has locked it. With `may_join`, what is missing or
 * damaged is left for a join to replace, and there is a saved key on return. */
struct identity *identity_open(const char *folder, bool may_join, file_saver *save,
                               struct error *err);
void identity_free(struct identity *identity); /* Accepts NULL. */

/* Save and take up the controller's "joined" message. On failure nothing changes. */
int identity_adopt(struct identity *identity, const json_t *joined, json_t *addresses,
                   struct error *err);

/* The epoch holds in memory even if it cannot be saved. */
int identity_save_epoch(struct identity *identity, int64_t epoch, struct error *err);
#endif
