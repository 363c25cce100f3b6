#include "store/store.h"

#include <assert.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

#include "store/db_open.h"

#define SQL_LOAD "SELECT key, body FROM records ORDER BY key"
/* Two ranges, and not one condition with OR, so that the index skips the keys between them. */
#define SQL_LOAD_EXCEPT                                       \
    "SELECT key, body FROM records WHERE key < $1 UNION ALL " \
    "SELECT key, body FROM records WHERE key >= $2 ORDER BY key"
#define SQL_RANGE(order)                                                          \
    "SELECT key, body FROM records WHERE key > $1 AND key < $2 AND body LIKE $3 " \
    "ORDER BY key " order " LIMIT $4"
#define SQL_GET "SELECT key, body FROM records WHERE key = $1"
#define SQL_PUT                                        \
    "INSERT INTO records (key, body) VALUES ($1, $2) " \
    "ON CONFLICT (key) DO UPDATE SET body = excluded.body"
/* '0' follows '/', so the range holds just the keys under this one. Unlike LIKE, it uses the index
 * and gives no meaning to '_'. */
#define SQL_DELETE "DELETE FROM records WHERE key = $1 OR (key >= $1 || '/' AND key < $1 || '0')"
/* The fence is a write and not a read, so that a takeover waits for this commit and then loads
 * it. */
#define SQL_FENCE "UPDATE lease SET epoch = epoch WHERE epoch = $1 RETURNING epoch"

struct store *store_open(const struct db_config *config, struct error *err)
{
    struct db *db = db_open(config, err);
    if (!db)
        return NULL;
    struct store *store = NEW(struct store);
    store->db = db;
    return store;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    db_close(store->db);
    OPENSSL_cleanse(&store->key, sizeof(store->key));
    free(store);
}

struct record_visitor {
    const struct store *store;
    store_visitor *visit;
    void *context;
};

static json_t *decode(const struct store *store, const char *key, struct db_value text,
                      struct error *err)
{
    struct buf opened = {0};
    if (seal_covers(key)) {
        if (seal_open(&store->key, key, text.data, &opened, err) < 0)
            return NULL;
        text = (struct db_value){.data = opened.data, .length = opened.length};
    }
    struct error unused; /* The parser would quote the record. */
    json_t *body = json_parse(text.data, text.length, &unused);
    buf_fini(&opened);
    if (json_is_object(body))
        return body;
    json_decref(body);
    error_set(err, "damaged; " DAMAGE_ADVICE);
    return NULL;
}

static int visit_row(void *context, const struct db_value *row, struct error *err)
{
    const struct record_visitor *visitor = context;
    const char *key = row[0].data;
    if (!key || !row[1].data)
        return error_set(err, "damaged; " DAMAGE_ADVICE);
    json_t *body = decode(visitor->store, key, row[1], err);
    int rc = body ? visitor->visit(visitor->context, key, body, err) : -1;
    json_decref(body);
    return rc < 0 ? error_prefix(err, "record %s", key) : 0;
}

int store_load(struct store *store, store_visitor *visit, void *context, struct error *err)
{
    struct record_visitor visitor = {store, visit, context};
    if (db_query(store->db, SQL_LOAD, NULL, visit_row, &visitor, err) < 0)
        return db_blame(store->db, err);
    return 0;
}

int store_load_except(struct store *store, const char *prefix, store_visitor *visit, void *context,
                      struct error *err)
{
    struct record_visitor visitor = {store, visit, context};
    char *end = xstrdup(prefix);
    end[strlen(end) - 1]++;
    int64_t rows = db_query(store->db, SQL_LOAD_EXCEPT, DB_VALUES(DB_TEXT(prefix), DB_TEXT(end)),
                            visit_row, &visitor, err);
    free(end);
    return rows < 0 ? db_blame(store->db, err) : 0;
}

int store_load_range(struct store *store, const struct store_range *range, store_visitor *visit,
                     void *context, struct error *err)
{
    struct record_visitor visitor = {store, visit, context};
    /* A wildcard in the needle only lets more records through. */
    char *pattern = xasprintf("%%%s%%", range->needle ? range->needle : "");
    int64_t rows =
        db_query(store->db, range->backwards ? SQL_RANGE("DESC") : SQL_RANGE("ASC"),
                 DB_VALUES(DB_TEXT(range->after), DB_TEXT(range->before), DB_TEXT(pattern),
                           DB_TEXT(db_number((int64_t)range->limit).text)),
                 visit_row, &visitor, err);
    free(pattern);
    return rows < 0 ? db_blame(store->db, err) : 0;
}

static int write_record(struct store *store, const struct record *record, struct buf *scratch,
                        struct error *err)
{
    if (!record->body)
        return db_write(store->db, SQL_DELETE, DB_VALUES(DB_TEXT(record->key)), err);
    buf_truncate(scratch, 0);
    json_write(scratch, record->body);
    if (seal_covers(record->key) && seal_close(&store->key, record->key, scratch, err) < 0)
        return -1;
    return db_write(store->db, SQL_PUT, DB_VALUES(DB_TEXT(record->key), DB_TEXT(buf_text(scratch))),
                    err);
}

/* A query, since writes would pile up in memory if the server were slower than the feed. */
int store_feed_record(struct store *store, const char *key, const json_t *body, struct error *err)
{
    assert(!seal_covers(key));
    struct buf text = {0};
    json_write(&text, body);
    int64_t rows = db_query(store->db, SQL_PUT, DB_VALUES(DB_TEXT(key), DB_TEXT(buf_text(&text))),
                            NULL, NULL, err);
    buf_fini(&text);
    return rows < 0 ? -1 : 0;
}

static enum commit_outcome abandon(struct store *store, struct error *err)
{
    db_rollback(store->db);
    db_blame(store->db, err);
    return COMMIT_FAILED;
}

/* This comes last in the transaction, so that a long one does not delay the extension of the
 * lease. */
static int check_epoch(struct store *store, struct error *err)
{
    int64_t rows = db_query(store->db, SQL_FENCE, DB_VALUES(DB_TEXT(db_number(store->epoch).text)),
                            NULL, NULL, err);
    if (rows == 0)
        return error_as(err, ERROR_UNAVAILABLE, "another controller has taken over");
    return rows < 0 ? -1 : 0;
}

enum commit_outcome store_commit_fenced(struct store *store, struct error *err)
{
    if (store->epoch && check_epoch(store, err) < 0)
        return abandon(store, err);
    enum commit_outcome outcome = db_commit(store->db, err);
    if (outcome != COMMIT_DONE)
        db_blame(store->db, err);
    store->in_doubt |= outcome == COMMIT_IN_DOUBT;
    return outcome;
}

enum commit_outcome store_commit_fed(struct store *store, const struct batch *batch,
                                     store_feed *feed, void *context, struct error *err)
{
    struct buf scratch = {0};
    int rc = db_begin(store->db, err);
    for (size_t i = 0; rc == 0 && i < batch->count; i++)
        rc = write_record(store, &batch->records[i], &scratch, err);
    buf_fini(&scratch);
    if (rc == 0 && feed)
        rc = feed(context, store, err);
    return rc < 0 ? abandon(store, err) : store_commit_fenced(store, err);
}

enum commit_outcome store_commit(struct store *store, const struct batch *batch, struct error *err)
{
    return store_commit_fed(store, batch, NULL, NULL, err);
}

static int keep_body(void *context, const char *key, json_t *body, struct error *err)
{
    (void)key, (void)err;
    json_set_ref(context, body);
    return 0;
}

/* *body stays NULL if there is no such record. */
static int read_record(struct store *store, const char *key, json_t **body, struct error *err)
{
    struct record_visitor visitor = {store, keep_body, body};
    if (db_query(store->db, SQL_GET, DB_VALUES(DB_TEXT(key)), visit_row, &visitor, err) < 0)
        return db_blame(store->db, err);
    return 0;
}

/* What shows after a commit in doubt may be a later leader's work, or may not have reached a
 * synchronous replica. A fenced commit of the very transaction that read it rules out both. */
static int read_settled(struct store *store, const char *key, json_t **body, struct error *err)
{
    if (db_settle(store->db, err) < 0 || (store->epoch && db_begin(store->db, err) < 0))
        return db_blame(store->db, err);
    if (read_record(store, key, body, err) < 0) {
        db_rollback(store->db);
        return -1;
    }
    if (store->epoch && store_commit_fenced(store, err) != COMMIT_DONE)
        return -1;
    store->in_doubt = false;
    return 0;
}

json_t *store_get(struct store *store, const char *key, struct error *err)
{
    json_t *body = NULL;
    if ((store->in_doubt ? read_settled : read_record)(store, key, &body, err) < 0)
        json_set_ref(&body, NULL);
    else if (!body)
        error_as(err, ERROR_NOT_FOUND, "there is no record %s", key);
    return body;
}
