#include "store/sql.h"

#include "base/mem.h"

/* Keys must compare byte by byte: SQLite's default, and PostgreSQL's in the "C" locale. */
const char *const sql_migrations[] = {
    "CREATE TABLE schema_version (version INTEGER NOT NULL);"
    "INSERT INTO schema_version VALUES (0);"
    "CREATE TABLE records (key TEXT NOT NULL PRIMARY KEY, body TEXT NOT NULL);",
};

const size_t sql_schema_version = ARRAY_LEN(sql_migrations);

const char *const sql_statements[STATEMENT_COUNT] = {
    [STATEMENT_LOAD] = "SELECT key, body FROM records ORDER BY key",
    [STATEMENT_GET] = "SELECT key, body FROM records WHERE key = $1",
    [STATEMENT_PUT] = "INSERT INTO records (key, body) VALUES ($1, $2) "
                      "ON CONFLICT (key) DO UPDATE SET body = excluded.body",
    /* '0' follows '/', so the range holds just the keys under this one. Unlike LIKE, it uses the
     * index and gives no meaning to '_'. */
    [STATEMENT_DELETE] = "DELETE FROM records "
                         "WHERE key = $1 OR (key >= $1 || '/' AND key < $1 || '0')",
};
