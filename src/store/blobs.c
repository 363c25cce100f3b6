#include "store/blobs.h"

#define SQL_ADD "INSERT INTO files (sha256, stored_wall_ms) VALUES ($1, $2)"
#define SQL_ADD_CHUNK "INSERT INTO file_chunks (sha256, number, data) VALUES ($1, $2, $3)"
#define SQL_DELETE "DELETE FROM files WHERE sha256 = $1"
/* Chunks are deleted a few at a time, so that the server is never silent for long. */
#define SQL_DELETE_CHUNKS                                      \
    "DELETE FROM file_chunks WHERE sha256 = $1 AND number IN " \
    "(SELECT number FROM file_chunks WHERE sha256 = $1 LIMIT 32) RETURNING number"
#define SQL_EXISTS "SELECT 1 FROM files WHERE sha256 = $1"
#define SQL_READ "SELECT data FROM file_chunks WHERE sha256 = $1 AND number = $2"
#define SQL_OLDER "SELECT sha256 FROM files WHERE stored_wall_ms < $1"

static int begin_without(struct db *db, const char *sha256, struct error *err)
{
    int64_t deleted = 1;
    if (db_begin(db, err) < 0 || db_write(db, SQL_DELETE, DB_VALUES(DB_TEXT(sha256)), err) < 0)
        return -1;
    while (deleted > 0)
        deleted = db_query(db, SQL_DELETE_CHUNKS, DB_VALUES(DB_TEXT(sha256)), NULL, NULL, err);
    return (int)deleted;
}

/* This uses queries and not writes, which would pile up in memory if the server were slower than
 * the disk. */
static int add_chunks(struct db *db, const char *sha256, blob_source *source, void *context,
                      struct error *err)
{
    struct buf chunk = {0};
    int rc;
    for (int64_t i = 0; (rc = source(context, i, &chunk, err)) == 0 && chunk.length > 0; i++) {
        const struct db_value data = {chunk.data, chunk.length, true};
        rc = (int)db_query(db, SQL_ADD_CHUNK,
                           DB_VALUES(DB_TEXT(sha256), DB_TEXT(db_number(i).text), data), NULL, NULL,
                           err);
        if (rc < 0)
            break;
    }
    buf_fini(&chunk);
    return rc;
}

static int conclude(struct store *store, bool failed, struct error *err)
{
    if (!failed)
        return store_commit_fenced(store, err) == COMMIT_DONE ? 0 : -1;
    db_rollback(store->db);
    return db_blame(store->db, err);
}

int blob_put(struct store *store, const char *sha256, int64_t wall_ms, blob_source *source,
             void *context, struct error *err)
{
    struct db *db = store->db;
    bool failed = begin_without(db, sha256, err) < 0 ||
                  db_write(db, SQL_ADD,
                           DB_VALUES(DB_TEXT(sha256), DB_TEXT(db_number(wall_ms).text)), err) < 0 ||
                  add_chunks(db, sha256, source, context, err) < 0;
    return conclude(store, failed, err);
}

int blob_remove(struct store *store, const char *sha256, struct error *err)
{
    return conclude(store, begin_without(store->db, sha256, err) < 0, err);
}

int blob_exists(struct store *store, const char *sha256, struct error *err)
{
    int64_t rows = db_query(store->db, SQL_EXISTS, DB_VALUES(DB_TEXT(sha256)), NULL, NULL, err);
    return rows < 0 ? db_blame(store->db, err) : rows > 0;
}

static int keep_chunk(void *chunk, const struct db_value *row, struct error *err)
{
    (void)err;
    buf_add(chunk, row[0].data, row[0].length);
    return 0;
}

int blob_read(struct store *store, const char *sha256, int64_t number, struct buf *chunk,
              struct error *err)
{
    buf_truncate(chunk, 0);
    if (db_query(store->db, SQL_READ, DB_VALUES(DB_TEXT(sha256), DB_TEXT(db_number(number).text)),
                 keep_chunk, chunk, err) < 0)
        return db_blame(store->db, err);
    return 0;
}

json_t *blobs_older_than(struct store *store, int64_t wall_ms, struct error *err)
{
    return db_read_texts(store->db, SQL_OLDER, DB_VALUES(DB_TEXT(db_number(wall_ms).text)), err);
}
