#include "store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "store/sql.h"

#define APPLICATION_ID 0x4d555354 /* "MUST" */
#define BUSY_WAIT_MS 5000         /* For somebody who has opened the file with another tool. */
#define WAL_KEPT_BYTES (16 << 20) /* A larger log is cut back once it has been written home. */
#define DAMAGE_ADVICE "restore the data folder from a backup"

int database_error(sqlite3 *db, struct error *err)
{
    int cause = sqlite3_system_errno(db);
    switch (sqlite3_errcode(db)) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return error_set(err, "damaged (%s); " DAMAGE_ADVICE, sqlite3_errmsg(db));
    case SQLITE_FULL:
        return error_set(err, "the disk is full; free some space on it");
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        if (cause != 0)
            return error_from_errno(err, cause, "%s", sqlite3_errmsg(db));
        break;
    }
    return error_set(err, "%s", sqlite3_errmsg(db));
}

int database_execute(sqlite3 *db, const char *sql, struct error *err)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : database_error(db, err);
}

PRINTF_LIKE(3, 4)
static int execute_formatted(sqlite3 *db, struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *sql = xvasprintf(format, args);
    va_end(args);
    int rc = database_execute(db, sql, err);
    free(sql);
    return rc;
}

/* The statement, on its first row. The caller finalizes it. */
static sqlite3_stmt *first_row(sqlite3 *db, const char *sql, struct error *err)
{
    sqlite3_stmt *row = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &row, NULL) == SQLITE_OK && sqlite3_step(row) == SQLITE_ROW)
        return row;
    database_error(db, err);
    sqlite3_finalize(row);
    return NULL;
}

static int read_number(sqlite3 *db, const char *sql, int64_t *number, struct error *err)
{
    sqlite3_stmt *row = first_row(db, sql, err);
    if (!row)
        return -1;
    *number = sqlite3_column_int64(row, 0);
    sqlite3_finalize(row);
    return 0;
}

/* 0 for an empty database. */
static int read_version(sqlite3 *db, size_t *version, struct error *err)
{
    int64_t application = 0, tables = 0, stored = 0;
    if (read_number(db, "PRAGMA application_id", &application, err) < 0 ||
        read_number(db, "SELECT count(*) FROM sqlite_master", &tables, err) < 0)
        return -1;
    if (application != APPLICATION_ID && (application != 0 || tables != 0))
        return error_set(err, "made by another program; move it away or use another folder");
    if (application == APPLICATION_ID && read_number(db, SQL_READ_VERSION, &stored, err) < 0)
        return -1;
    *version = (size_t)stored;
    if (*version > sql_schema_version)
        return error_set(err,
                         "written by a newer release of Muster (schema %zu; this one knows %zu); "
                         "run that release",
                         *version, sql_schema_version);
    return 0;
}

static int check_pages(sqlite3 *db, struct error *err)
{
    sqlite3_stmt *row = first_row(db, "PRAGMA quick_check(1)", err);
    if (!row)
        return -1;
    bool sound = text_equal((const char *)sqlite3_column_text(row, 0), "ok");
    sqlite3_finalize(row);
    return sound ? 0 : error_set(err, "damaged (it fails SQLite's check); " DAMAGE_ADVICE);
}

/* In one transaction, which closing the connection undoes if a step fails. */
static int migrate(sqlite3 *db, size_t version, struct error *err)
{
    if (version == sql_schema_version)
        return 0;
    if (execute_formatted(db, err, "BEGIN; PRAGMA application_id = %d", APPLICATION_ID) < 0)
        return -1;
    for (; version < sql_schema_version; version++)
        if (database_execute(db, sql_migrations[version], err) < 0)
            return error_prefix(err, "cannot migrate to schema %zu", version + 1);
    return execute_formatted(db, err, SQL_WRITE_VERSION "; COMMIT", version);
}

/* Nothing is written until the file is known to be ours, sound and not too new. */
static int prepare(sqlite3 *db, struct error *err)
{
    size_t version = 0;
    sqlite3_busy_timeout(db, BUSY_WAIT_MS);
    if (read_version(db, &version, err) < 0 || check_pages(db, err) < 0)
        return -1;
    if (execute_formatted(db, err,
                          "PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL;"
                          "PRAGMA journal_size_limit = %d; PRAGMA temp_store = MEMORY;"
                          "PRAGMA secure_delete = FAST",
                          WAL_KEPT_BYTES) < 0)
        return -1;
    return migrate(db, version, err);
}

/* It holds secrets. SQLite would make it 0644, but gives its other files the mode of this one. */
static int create_private(const char *path, struct error *err)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno == EEXIST ? 0 : error_from_errno(err, errno, "cannot create it");
}

sqlite3 *database_open(const char *path, struct error *err)
{
    sqlite3 *db = NULL;
    if (create_private(path, err) < 0)
        return NULL;
    if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        database_error(db, err);
    else if (prepare(db, err) == 0)
        return db;
    sqlite3_close(db);
    return NULL;
}
