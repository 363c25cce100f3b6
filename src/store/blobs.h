/* Stored files in a shared database, each in chunks under its SHA-256. */
#ifndef STORE_BLOBS_H
#define STORE_BLOBS_H
#include "store/store.h"

#define BLOB_CHUNK_BYTES                                                    \
    (1 << 20) /* One row. It bounds the memory for an upload or a download. \
               */

/* Replaces `chunk` with the one of this number, or empties it past the end. */
typedef int blob_source(void *context, int64_t number, struct buf *chunk, struct error *err);

/* Each is one transaction, under the store's epoch. A put replaces what has that name. */
int blob_put(struct store *store, const char *sha256, int64_t wall_ms, blob_source *source,
             void *context, struct error *err);
int blob_remove(struct store *store, const char *sha256, struct error *err);

/* Returns whether the file is stored. */
int blob_exists(struct store *store, const char *sha256, struct error *err);

/* Read one chunk, as a blob_source does. */
int blob_read(struct store *store, const char *sha256, int64_t number, struct buf *chunk,
              struct error *err);

/* A new array of the names of the files that were put before `wall_ms`. */
json_t *blobs_older_than(struct store *store, int64_t wall_ms, struct error *err);
#endif
