#include "store/postgresql.h"

#include <stdlib.h>

#include "store/pg_wire.h"

#define SERVER_VERSION_MIN 140000
#define NAME_FORMAT "musterd %s %s"

/* A server may be set to answer before a commit is on disk, and we would acknowledge that. */
#define SQL_SET_UP                                                                    \
    "SET search_path = muster; SET default_transaction_isolation = 'read committed';" \
    "SELECT set_config('synchronous_commit', 'on', false)"                            \
    " WHERE current_setting('synchronous_commit') = 'off'"

/* Each row says whether that connection ended within a second. */
#define SQL_END_CONNECTIONS                                          \
    "SELECT pg_terminate_backend(pid, 1000) FROM pg_stat_activity"   \
    " WHERE datname = current_database() AND usename = session_user" \
    " AND pid <> pg_backend_pid() AND application_name LIKE $1"

#define SQL_COUNT_TABLES "SELECT count(*) FROM pg_tables WHERE schemaname = 'muster'"
#define SQL_COUNT_OUR_TYPES "SELECT count(to_regtype('muster.bytewise_text'))"

#define SQL_BEGIN_MIGRATION                                                    \
    "BEGIN; SELECT pg_advisory_xact_lock(1297437524);"                         \
    "DO $$ BEGIN"                                                              \
    "  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'muster') THEN" \
    "    CREATE SCHEMA muster;"                                                \
    "  END IF;"                                                                \
    "  IF to_regtype('muster.bytewise_text') IS NULL THEN"                     \
    "    CREATE DOMAIN muster.bytewise_text AS TEXT COLLATE \"C\";"            \
    "    CREATE DOMAIN muster.blob AS BYTEA;"                                  \
    "  END IF;"                                                                \
    "END $$"

struct postgresql {
    struct db db;
    char *url, *connection_name;
    struct pg_wire wire;
    bool in_transaction;
};

static struct postgresql *postgresql_of(struct db *db)
{
    return CONTAINER_OF(db, struct postgresql, db);
}

static struct db *create(const struct db_config *config, struct error *err)
{
    char *name = pg_wire_name(config->location, err);
    if (!name)
        return NULL;
    struct postgresql *pg = NEW(struct postgresql);
    *pg = (struct postgresql){
        .db.name = name,
        .url = xstrdup(config->location),
        .connection_name = xasprintf(NAME_FORMAT, config->owner, config->purpose),
        .wire.timeout_ms = config->timeout_ms,
    };
    return &pg->db;
}

static void destroy(struct db *db)
{
    struct postgresql *pg = postgresql_of(db);
    pg_wire_close(&pg->wire);
    free(pg->url);
    free(pg->connection_name);
    free(pg);
}

static int note_doubt(void *in_doubt, const struct db_value *row, struct error *err)
{
    (void)err;
    *(bool *)in_doubt |= !text_equal(row[0].data, "t");
    return 0;
}

/* The server also answers no for a connection that another standby has just ended, so look a second
 * time. */
static int end_connections(struct postgresql *pg, const char *pattern, struct error *err)
{
    for (int look = 0; look < 2; look++) {
        bool in_doubt = false;
        if (pg_wire_query(&pg->wire, SQL_END_CONNECTIONS, DB_VALUES(DB_TEXT(pattern)), note_doubt,
                          &in_doubt, err) < 0)
            return -1;
        if (!in_doubt)
            return 0;
    }
    return error_as(err, ERROR_UNAVAILABLE, "an earlier connection has yet to end");
}

static int check_server(const PGconn *connection, struct error *err)
{
    const char *encoding = PQparameterStatus(connection, "server_encoding");
    if (PQserverVersion(connection) < SERVER_VERSION_MIN)
        return error_set(err, "Muster needs PostgreSQL 14 or later");
    if (!text_equal(encoding, "UTF8") && !text_equal(encoding, "SQL_ASCII"))
        return error_set(err, "its encoding cannot hold all text; create one with ENCODING 'UTF8'");
    return 0;
}

static int ensure_connected(struct postgresql *pg, struct error *err)
{
    if (pg->in_transaction)
        return pg->wire.connection ? 0 : error_as(err, ERROR_UNAVAILABLE, "the connection is lost");
    if (pg_wire_is_sound(&pg->wire))
        return 0;
    if (pg_wire_connect(&pg->wire, pg->url, pg->connection_name, err) == 0 &&
        check_server(pg->wire.connection, err) == 0 &&
        pg_wire_query(&pg->wire, SQL_SET_UP, NULL, NULL, NULL, err) >= 0 &&
        end_connections(pg, pg->connection_name, err) == 0)
        return 0;
    pg_wire_close(&pg->wire);
    return -1;
}

static int64_t query(struct db *db, const char *sql, const struct db_value *values,
                     db_visitor *visit, void *context, struct error *err)
{
    struct postgresql *pg = postgresql_of(db);
    return ensure_connected(pg, err) < 0
               ? -1
               : pg_wire_query(&pg->wire, sql, values, visit, context, err);
}

static int script(struct db *db, const char *sql, struct error *err)
{
    struct postgresql *pg = postgresql_of(db);
    if (query(db, sql, NULL, NULL, NULL, err) < 0)
        return -1;
    pg->in_transaction = PQtransactionStatus(pg->wire.connection) != PQTRANS_IDLE;
    return 0;
}

/* Tables are counted first: a controller that is setting the database up just now makes them and
 * the types at one stroke. */
static int inspect(struct db *db, bool *empty, struct error *err)
{
    int64_t tables = 0, our_types = 0;
    if (db_read_number(db, SQL_COUNT_TABLES, &tables, err) < 0 ||
        db_read_number(db, SQL_COUNT_OUR_TYPES, &our_types, err) < 0)
        return -1;
    *empty = tables == 0;
    if (!*empty && our_types == 0)
        return error_set(err, "its schema `muster` is another program's; use another database");
    return 0;
}

static int begin(struct db *db, struct error *err)
{
    return script(db, "BEGIN", err);
}

static int write_behind(struct db *db, const char *sql, const struct db_value *values,
                        struct error *err)
{
    struct postgresql *pg = postgresql_of(db);
    return ensure_connected(pg, err) < 0 ? -1 : pg_wire_queue(&pg->wire, sql, values, err);
}

/* The server undoes the transaction of a closed connection, whatever state either is in. */
static void rollback(struct db *db)
{
    struct postgresql *pg = postgresql_of(db);
    pg_wire_close(&pg->wire);
    pg->in_transaction = false;
}

static enum commit_outcome commit(struct db *db, struct error *err)
{
    struct postgresql *pg = postgresql_of(db);
    enum commit_outcome outcome = COMMIT_FAILED;
    if (ensure_connected(pg, err) == 0 && pg_wire_drain(&pg->wire, err) == 0) {
        if (script(db, "COMMIT", err) == 0)
            return COMMIT_DONE;
        if (!pg->wire.connection)
            outcome = COMMIT_IN_DOUBT;
    }
    rollback(db);
    return outcome;
}

/* A new connection ends the one whose commit may still be under way. */
static int settle(struct db *db, struct error *err)
{
    return ensure_connected(postgresql_of(db), err);
}

static int evict(struct db *db, const char *owner, struct error *err)
{
    struct postgresql *pg = postgresql_of(db);
    char *pattern = xasprintf(NAME_FORMAT, owner, "%");
    int rc = ensure_connected(pg, err) < 0 ? -1 : end_connections(pg, pattern, err);
    free(pattern);
    return rc;
}

const struct driver postgresql_driver = {
    .create = create,
    .destroy = destroy,
    .inspect = inspect,
    .begin_migration = SQL_BEGIN_MIGRATION,
    .script = script,
    .query = query,
    .begin = begin,
    .write = write_behind,
    .commit = commit,
    .rollback = rollback,
    .settle = settle,
    .evict = evict,
};
