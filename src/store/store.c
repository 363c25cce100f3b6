#include "store/store.h"

#include <stdlib.h>

#include "store/database.h"
#include "store/sql.h"

struct store {
    char *path;
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    bool in_doubt; /* The log may end in a commit that we cannot see, but a restart would. */
};

static int blame_database(const struct store *store, struct error *err)
{
    return error_prefix(err, "database %s", store->path);
}

static int prepare_statements(struct store *store, struct error *err)
{
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        if (sqlite3_prepare_v2(store->db, sql_statements[i], -1, &store->statements[i], NULL) !=
            SQLITE_OK)
            return database_error(store->db, err);
    return 0;
}

struct store *store_open(const char *path, struct error *err)
{
    struct store *store = NEW(struct store);
    store->path = xstrdup(path);
    store->db = database_open(path, err);
    if (store->db && prepare_statements(store, err) == 0)
        return store;
    blame_database(store, err);
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(store->statements[i]);
    sqlite3_close(store->db);
    free(store->path);
    free(store);
}

static int visit_row(sqlite3_stmt *row, store_visitor *visit, void *context, struct error *err)
{
    const char *key = (const char *)sqlite3_column_text(row, 0);
    const char *text = (const char *)sqlite3_column_text(row, 1);
    struct error unused; /* The parser would quote the record, which may be a secret. */
    json_t *body = text ? json_parse(text, (size_t)sqlite3_column_bytes(row, 1), &unused) : NULL;
    int rc = key && json_is_object(body)
                 ? visit(context, key, body, err)
                 : error_set(err, "damaged; restore the data folder from a backup");
    json_decref(body);
    return rc < 0 ? error_prefix(err, "record %s", key ? key : "with no key") : 0;
}

static int visit_rows(struct store *store, sqlite3_stmt *rows, store_visitor *visit, void *context,
                      struct error *err)
{
    int rc = 0, step;
    while (rc == 0 && (step = sqlite3_step(rows)) != SQLITE_DONE)
        rc = step == SQLITE_ROW ? visit_row(rows, visit, context, err)
                                : database_error(store->db, err);
    sqlite3_reset(rows);
    return rc < 0 ? blame_database(store, err) : 0;
}

int store_load(struct store *store, store_visitor *visit, void *context, struct error *err)
{
    return visit_rows(store, store->statements[STATEMENT_LOAD], visit, context, err);
}

static int write_record(struct store *store, const struct record *record, struct buf *scratch,
                        struct error *err)
{
    sqlite3_stmt *statement = store->statements[record->body ? STATEMENT_PUT : STATEMENT_DELETE];
    sqlite3_bind_text(statement, 1, record->key, -1, SQLITE_STATIC);
    if (record->body) {
        buf_truncate(scratch, 0);
        json_write(scratch, record->body);
        sqlite3_bind_text(statement, 2, buf_text(scratch), -1, SQLITE_STATIC);
    }
    int rc = sqlite3_step(statement) == SQLITE_DONE ? 0 : database_error(store->db, err);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return rc;
}

static int write_batch(struct store *store, const struct batch *batch, struct error *err)
{
    struct buf scratch = {0};
    int rc = database_execute(store->db, "BEGIN IMMEDIATE", err);
    for (size_t i = 0; rc == 0 && i < batch->count; i++)
        rc = write_record(store, &batch->records[i], &scratch, err);
    buf_fini(&scratch);
    return rc;
}

/* Whether a COMMIT that failed so cannot have left its last frame in the log. */
static bool is_certain_failure(sqlite3 *db)
{
    int code = sqlite3_extended_errcode(db);
    return code == SQLITE_FULL || code == SQLITE_IOERR_WRITE || code == SQLITE_BUSY;
}

/* Write the log home and empty it, so that what we read now is what a restart would read. */
static int empty_log(struct store *store, struct error *err)
{
    if (sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) !=
        SQLITE_OK)
        return database_error(store->db, err);
    store->in_doubt = false;
    return 0;
}

enum commit_outcome store_commit(struct store *store, const struct batch *batch, struct error *err)
{
    enum commit_outcome outcome = COMMIT_FAILED;
    if (write_batch(store, batch, err) == 0) {
        if (database_execute(store->db, "COMMIT", err) == 0)
            return COMMIT_DONE;
        if (!is_certain_failure(store->db)) {
            outcome = COMMIT_IN_DOUBT;
            store->in_doubt = true;
        }
    }
    /* After most failures SQLite has rolled back by itself, and then refuses this. */
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    blame_database(store, err);
    return outcome;
}

static int keep_body(void *context, const char *key, json_t *body, struct error *err)
{
    (void)key;
    (void)err;
    json_hold(context, body);
    return 0;
}

json_t *store_get(struct store *store, const char *key, struct error *err)
{
    if (store->in_doubt && empty_log(store, err) < 0) {
        blame_database(store, err);
        return NULL;
    }
    json_t *body = NULL;
    sqlite3_stmt *rows = store->statements[STATEMENT_GET];
    sqlite3_bind_text(rows, 1, key, -1, SQLITE_TRANSIENT);
    if (visit_rows(store, rows, keep_body, &body, err) < 0)
        json_hold(&body, NULL);
    else if (!body)
        error_as(err, ERROR_NOT_FOUND, "there is no record %s", key);
    return body;
}
