#include "store/sqlite.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <unistd.h>

#define APPLICATION_ID 1297437524 /* "MUST" */

/* How long to wait for somebody who has locked the file with another tool. The change is then
 * refused. */
#define BUSY_WAIT_MS 5000

/* A larger write-ahead log is cut back after a checkpoint. What is kept must hold fewer than the
 * 4,062 pages that the log's index has room for after a start. Else on a full disk a commit could
 * reach the log and not the index, and stay in doubt until there is room again. */
#define WAL_KEPT_BYTES 16000000
#define DIGITS(number) #number
#define SQL_NUMBER(macro) DIGITS(macro)

struct statement {
    const char *sql;
    sqlite3_stmt *prepared;
};

struct sqlite {
    struct db db;
    sqlite3 *file;
    struct statement *statements; /* Each statement that has been run; there are only a few. */
    size_t statement_count;
};

static struct sqlite *sqlite_of(struct db *db)
{
    return CONTAINER_OF(db, struct sqlite, db);
}

static int explain(sqlite3 *file, struct error *err)
{
    int cause = sqlite3_system_errno(file);
    switch (sqlite3_errcode(file)) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return error_set(err, "damaged (%s); " DAMAGE_ADVICE, sqlite3_errmsg(file));
    case SQLITE_FULL:
        return error_set(err, "the disk is full; free some space on it");
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        if (cause != 0)
            return error_from_errno(err, cause, "%s", sqlite3_errmsg(file));
        break;
    }
    return error_set(err, "%s", sqlite3_errmsg(file));
}

static struct db *create(const struct db_config *config, struct error *err)
{
    (void)err;
    struct sqlite *sqlite = NEW(struct sqlite);
    sqlite->db.name = xstrdup(config->location);
    return &sqlite->db;
}

static void destroy(struct db *db)
{
    struct sqlite *sqlite = sqlite_of(db);
    for (size_t i = 0; i < sqlite->statement_count; i++)
        sqlite3_finalize(sqlite->statements[i].prepared);
    sqlite3_close(sqlite->file);
    free(sqlite->statements);
    free(sqlite);
}

static int script(struct db *db, const char *sql, struct error *err)
{
    sqlite3 *file = sqlite_of(db)->file;
    return sqlite3_exec(file, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : explain(file, err);
}

static sqlite3_stmt *prepare(struct sqlite *sqlite, const char *sql)
{
    for (size_t i = 0; i < sqlite->statement_count; i++) {
        if (sqlite->statements[i].sql == sql)
            return sqlite->statements[i].prepared;
    }
    sqlite3_stmt *prepared = NULL;
    if (sqlite3_prepare_v2(sqlite->file, sql, -1, &prepared, NULL) != SQLITE_OK)
        return NULL;
    sqlite->statements =
        xreallocarray(sqlite->statements, sqlite->statement_count + 1, sizeof(struct statement));
    sqlite->statements[sqlite->statement_count++] = (struct statement){sql, prepared};
    return prepared;
}

/* To SQLite $2 is a name, and takes its place from where it first stands. */
static void bind(sqlite3_stmt *statement, const struct db_value *values)
{
    for (size_t i = 0; values[i].data; i++) {
        int place = sqlite3_bind_parameter_index(statement, (char[]){'$', (char)('1' + i), '\0'});
        if (values[i].binary)
            sqlite3_bind_blob64(statement, place, values[i].data, values[i].length, SQLITE_STATIC);
        else
            sqlite3_bind_text(statement, place, values[i].data, -1, SQLITE_STATIC);
    }
}

static int visit_row(sqlite3_stmt *statement, db_visitor *visit, void *context, struct error *err)
{
    struct db_value row[DB_VALUES_MAX] = {0};
    for (int i = 0; i < sqlite3_column_count(statement) && i < DB_VALUES_MAX; i++) {
        row[i].binary = sqlite3_column_type(statement, i) == SQLITE_BLOB;
        row[i].data = (const char *)sqlite3_column_text(statement, i);
        row[i].length = (size_t)sqlite3_column_bytes(statement, i);
    }
    return visit(context, row, err);
}

static int64_t query(struct db *db, const char *sql, const struct db_value *values,
                     db_visitor *visit, void *context, struct error *err)
{
    struct sqlite *sqlite = sqlite_of(db);
    sqlite3_stmt *statement = prepare(sqlite, sql);
    if (!statement)
        return explain(sqlite->file, err);
    bind(statement, values);
    int64_t rows = 0;
    int rc = 0;
    for (int step; rc == 0 && (step = sqlite3_step(statement)) != SQLITE_DONE; rows++) {
        if (step != SQLITE_ROW)
            rc = explain(sqlite->file, err);
        else if (visit)
            rc = visit_row(statement, visit, context, err);
    }
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return rc < 0 ? -1 : rows;
}

/* SQLite would create the file as 0644, but gives its other files the mode of this one. */
static int open_private(struct sqlite *sqlite, struct error *err)
{
    int fd = open(sqlite->db.name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    else if (errno != EEXIST)
        return error_from_errno(err, errno, "cannot create it");
    if (sqlite3_open_v2(sqlite->db.name, &sqlite->file, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return explain(sqlite->file, err);
    sqlite3_busy_timeout(sqlite->file, BUSY_WAIT_MS);
    return 0;
}

static int check_verdict(void *context, const struct db_value *row, struct error *err)
{
    (void)context;
    if (text_equal(row[0].data, "ok"))
        return 0;
    return error_set(err, "damaged (it fails SQLite's check); " DAMAGE_ADVICE);
}

static int inspect(struct db *db, bool *empty, struct error *err)
{
    int64_t application = 0, tables = 0;
    if (open_private(sqlite_of(db), err) < 0 ||
        db_read_number(db, "PRAGMA application_id", &application, err) < 0 ||
        db_read_number(db, "SELECT count(*) FROM sqlite_master", &tables, err) < 0)
        return -1;
    *empty = application == 0 && tables == 0;
    if (application != APPLICATION_ID && !*empty)
        return error_set(err, "made by another program; move it away or use another folder");
    return db_query(db, "PRAGMA quick_check(1)", NULL, check_verdict, NULL, err) < 0 ? -1 : 0;
}

static int adopt(struct db *db, struct error *err)
{
    return script(db,
                  "PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL;"
                  "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST;"
                  "PRAGMA journal_size_limit = " SQL_NUMBER(WAL_KEPT_BYTES),
                  err);
}

static int begin(struct db *db, struct error *err)
{
    return script(db, "BEGIN IMMEDIATE", err);
}

static int write_now(struct db *db, const char *sql, const struct db_value *values,
                     struct error *err)
{
    return query(db, sql, values, NULL, NULL, err) < 0 ? -1 : 0;
}

/* After most failures SQLite has rolled back by itself, and then refuses this. */
static void rollback(struct db *db)
{
    sqlite3_exec(sqlite_of(db)->file, "ROLLBACK", NULL, NULL, NULL);
}

static enum commit_outcome commit(struct db *db, struct error *err)
{
    if (script(db, "COMMIT", err) == 0)
        return COMMIT_DONE;
    /* Only these cannot have left the commit's last frame in the log, for a restart to find. */
    int code = sqlite3_extended_errcode(sqlite_of(db)->file);
    bool certain = code == SQLITE_FULL || code == SQLITE_IOERR_WRITE || code == SQLITE_BUSY;
    rollback(db);
    return certain ? COMMIT_FAILED : COMMIT_IN_DOUBT;
}

/* Checkpoint the write-ahead log and empty it. */
static int settle(struct db *db, struct error *err)
{
    sqlite3 *file = sqlite_of(db)->file;
    int rc = sqlite3_wal_checkpoint_v2(file, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    return rc == SQLITE_OK ? 0 : explain(file, err);
}

const struct driver sqlite_driver = {
    .create = create,
    .destroy = destroy,
    .inspect = inspect,
    .adopt = adopt,
    .begin_migration = "BEGIN IMMEDIATE; PRAGMA application_id = " SQL_NUMBER(APPLICATION_ID),
    .script = script,
    .query = query,
    .begin = begin,
    .write = write_now,
    .commit = commit,
    .rollback = rollback,
    .settle = settle,
};
