/* The schema. It and every statement outside the drivers are written in what SQLite and PostgreSQL
 * have in common, with two types that each driver provides: BLOB, and BYTEWISE_TEXT, which sorts by
 * bytes whatever the locale. */
#ifndef STORE_SQL_H
#define STORE_SQL_H
#include <stdint.h>

/* sql_migrations[N] takes the schema from version N to N + 1. A released one never changes. One
 * that an older leader could not work beside must raise the lease's epoch, which deposes it. */
extern const char *const sql_migrations[];
extern const int64_t sql_schema_version;

#define SQL_MAKE_VERSION                                                    \
    "CREATE TABLE IF NOT EXISTS schema_version (version INTEGER NOT NULL);" \
    "INSERT INTO schema_version SELECT 0 WHERE NOT EXISTS (SELECT 1 FROM schema_version)"
#define SQL_READ_VERSION "SELECT version FROM schema_version"
#define SQL_WRITE_VERSION "UPDATE schema_version SET version = $1"
#endif
