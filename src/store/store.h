/* Reads and writes the core's records in a database. Every call blocks, and one thread at a time
 * may use a store. */
#ifndef STORE_STORE_H
#define STORE_STORE_H
#include "store/db.h"
#include "store/seal.h"

struct store {
    struct db *db;
    struct seal_key key; /* The caller sets it before it reads or writes a sealed record. */
    int64_t epoch;       /* Of the lease under which it writes, or 0 where there is none. */
    bool in_doubt;       /* A commit's outcome is unknown, and nothing has been read back since. */
};

/* See db_open(). */
struct store *store_open(const struct db_config *config, struct error *err);
void store_close(struct store *store); /* Accepts NULL. */

/* Call `visit` for each record in byte order of key, until it fails. It borrows both arguments. The
 * records are those of one moment, whatever is committed meanwhile. */
typedef int store_visitor(void *context, const char *key, json_t *body, struct error *err);
int store_load(struct store *store, store_visitor *visit, void *context, struct error *err);

/* As store_load(), without reading the records whose keys start with `prefix`. */
int store_load_except(struct store *store, const char *prefix, store_visitor *visit, void *context,
                      struct error *err);

/* The records between two keys, which are both left out. */
struct store_range {
    const char *after, *before;
    bool backwards;
    const char *needle; /* Optional: a record whose JSON lacks this text may be left out. */
    size_t limit;
};

/* As store_load(), for the first `limit` records of a range. */
int store_load_range(struct store *store, const struct store_range *range, store_visitor *visit,
                     void *context, struct error *err);

/* Store the batch, all or nothing. It is durable on COMMIT_DONE; otherwise `err` says what went
 * wrong. */
enum commit_outcome store_commit(struct store *store, const struct batch *batch, struct error *err);

/* As store_commit(), for more records than memory holds. After the batch, `feed` adds the rest to
 * the same transaction, one at a time, with store_feed_record(). They cannot be sealed ones. */
typedef int store_feed(void *context, struct store *store, struct error *err);
enum commit_outcome store_commit_fed(struct store *store, const struct batch *batch,
                                     store_feed *feed, void *context, struct error *err);
int store_feed_record(struct store *store, const char *key, const json_t *body, struct error *err);

/* End a transaction on store->db, and commit it only if the lease still has the store's epoch. */
enum commit_outcome store_commit_fenced(struct store *store, struct error *err);

/* A new reference, or NULL (with ERROR_NOT_FOUND if there is no such record). After a commit
 * in doubt it tells how that went, or fails if another controller has taken over. */
json_t *store_get(struct store *store, const char *key, struct error *err);
#endif
