/* Records that hold keys or credentials are stored encrypted, so that the database and its own
 * backups give nothing away without the key file. The cipher is AES-256-GCM, with the record's key
 * as associated data: a body cannot be altered, or moved to another record. */
#ifndef STORE_SEAL_H
#define STORE_SEAL_H
#include "base/json.h"

#define SEAL_KEY_BYTES 32

struct seal_key {
    unsigned char bytes[SEAL_KEY_BYTES];
};

bool seal_covers(const char *record_key);

/* Replace the text with its sealed form, which is base64. */
int seal_close(const struct seal_key *key, const char *record_key, struct buf *text,
               struct error *err);

/* Append the original text to `out`. ERROR_CONFLICT for another key, or an altered text. */
int seal_open(const struct seal_key *key, const char *record_key, const char *sealed,
              struct buf *out, struct error *err);
#endif
