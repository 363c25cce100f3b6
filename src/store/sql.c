#include "store/sql.h"

#include "base/mem.h"

/* All but `records` are used only where several controllers share the database. */
const char *const sql_migrations[] = {
    "CREATE TABLE records (key BYTEWISE_TEXT NOT NULL PRIMARY KEY, body TEXT NOT NULL);"
    "CREATE TABLE lease (epoch BIGINT NOT NULL, beat BIGINT NOT NULL, holder TEXT NOT NULL,"
    "                    duration_ms BIGINT NOT NULL);"
    "INSERT INTO lease VALUES (0, 0, '', 0);"
    "CREATE TABLE addresses (address BYTEWISE_TEXT NOT NULL PRIMARY KEY, place INTEGER NOT NULL,"
    "                        seen_wall_ms BIGINT NOT NULL);"
    "CREATE TABLE files (sha256 BYTEWISE_TEXT NOT NULL PRIMARY KEY, stored_wall_ms BIGINT NOT "
    "NULL);"
    "CREATE TABLE file_chunks (sha256 BYTEWISE_TEXT NOT NULL, number INTEGER NOT NULL,"
    "                          data BLOB NOT NULL, PRIMARY KEY (sha256, number));",
};

const int64_t sql_schema_version = ARRAY_LEN(sql_migrations);
