/* Stored files in a shared database, each in chunks under its SHA-256. */
#ifndef STORE_BLOBS_H
#define STORE_BLOBS_H
#include "store/store.h"

#define BLOB_CHUNK_BYTES (1 << 20)

/* Replaces `chunk` with the one of this number, or empties it past the end. */
typedef int blob_source(void *context, int64_t number, struct buf *chunk, struct error *err);

/* Each is one transaction, under the store's epoch. A put replaces what has that name. */
int blob_put(struct store *store, const char *sha256, int64_t wall_ms, blob_source *source,
             void *context, struct error *err);
int blob_remove(struct store *store, const char *sha256, struct error *err);

/* Returns whether it is stored. */
int blob_exists(struct store *store, const char *sha256, struct error *err);

/* As a blob_source. */
int blob_read(struct store *store, const char *sha256, int64_t number, struct buf *chunk,
              struct error *err);

/* A new array of the names of those that were put before then. */
json_t *blobs_older_than(struct store *store, int64_t wall_ms, struct error *err);
#endif
