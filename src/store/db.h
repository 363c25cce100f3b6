/* One connection to SQLite or PostgreSQL, which take the same SQL (see sql.h). Every call blocks,
 * and one thread at a time may use it. A lost connection is made again between transactions. */
#ifndef STORE_DB_H
#define STORE_DB_H
#include "core/record.h"

#define DB_VALUES_MAX 4 /* Parameters of a statement, and columns of a row. */

#define DAMAGE_ADVICE "restore it from a backup"

struct db; /* From db_open(), in db_open.h. */

struct db_config {
    const char *location; /* A postgresql:// URL, or the path of an SQLite file. */

    /* These are for PostgreSQL. No two connections may have the same owner and purpose: each new
     * one ends the one before it, so that nothing which the old one had begun can land later. */
    const char *owner, *purpose;
    int64_t timeout_ms; /* How long the server may be silent. */
};

/* A value is text, which is also how numbers travel, or else `length` bytes. */
struct db_value {
    const char *data;
    size_t length; /* Needed only in a binary parameter. */
    bool binary;
};

/* The parameters $1, $2...: DB_VALUES(DB_TEXT(key), {chunk, size, true}). */
#define DB_VALUES(...) ((const struct db_value[DB_VALUES_MAX + 1]){__VA_ARGS__})
#define DB_TEXT(text)  \
    {                  \
        .data = (text) \
    }

struct db_number {
    char text[24];
};
struct db_number db_number(int64_t number);
int64_t db_value_number(struct db_value value);

bool db_is_postgresql(const char *location);

void db_close(struct db *db); /* Accepts NULL. */

/* Put the database's name, which holds no password, before the error. Returns -1. */
int db_blame(const struct db *db, struct error *err);

/* Run a statement, and give each row to `visit` (optional) until that fails. Returns the number of
 * rows. `sql` must be static, and `values` may be NULL. */
typedef int db_visitor(void *context, const struct db_value *row, struct error *err);
int64_t db_query(struct db *db, const char *sql, const struct db_value *values, db_visitor *visit,
                 void *context, struct error *err);

/* Run a query that gives exactly one number. */
int db_read_number(struct db *db, const char *sql, int64_t *number, struct error *err);

/* A new array of the first column. Its error names the database. */
json_t *db_read_texts(struct db *db, const char *sql, const struct db_value *values,
                      struct error *err);

/* A transaction ends with db_commit() or, after any failure, db_rollback(). A write gives no rows
 * and need not wait for the server, so its failure may show only in a later call. */
int db_begin(struct db *db, struct error *err);
int db_write(struct db *db, const char *sql, const struct db_value *values, struct error *err);
enum commit_outcome db_commit(struct db *db, struct error *err);
void db_rollback(struct db *db);

/* After COMMIT_IN_DOUBT: make sure that what is read from now on is what a restart would read. */
int db_settle(struct db *db, struct error *err);

/* End every connection of this owner, which frees whatever they have locked. */
int db_evict(struct db *db, const char *owner, struct error *err);
#endif
