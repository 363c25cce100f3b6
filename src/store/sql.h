/* The store's SQL, written in what SQLite and PostgreSQL have in common. */
#ifndef STORE_SQL_H
#define STORE_SQL_H
#include <stddef.h>

/* sql_migrations[N] takes the schema from version N to N + 1. A released one never changes. */
extern const char *const sql_migrations[];
extern const size_t sql_schema_version;

#define SQL_READ_VERSION "SELECT version FROM schema_version"
#define SQL_WRITE_VERSION "UPDATE schema_version SET version = %zu"

enum statement {
    STATEMENT_LOAD,   /* Gives key, body. */
    STATEMENT_GET,    /* Takes a key; gives key, body. */
    STATEMENT_PUT,    /* Takes a key and a body. */
    STATEMENT_DELETE, /* Takes a key. */
    STATEMENT_COUNT,
};

extern const char *const sql_statements[STATEMENT_COUNT];
#endif
