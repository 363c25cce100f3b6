#include "store/db.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "store/driver.h"
#include "store/sql.h"

static const struct db_value no_values[1];

struct db_number db_number(int64_t number)
{
    struct db_number written;
    snprintf(written.text, sizeof(written.text), "%" PRId64, number);
    return written;
}

int64_t db_value_number(struct db_value value)
{
    return value.data ? strtoll(value.data, NULL, 10) : 0;
}

bool db_is_postgresql(const char *location)
{
    return text_starts_with(location, "postgresql://") || text_starts_with(location, "postgres://");
}

int db_blame(const struct db *db, struct error *err)
{
    return error_prefix(err, "database %s", db->name);
}

static int keep_number(void *number, const struct db_value *row, struct error *err)
{
    (void)err;
    *(int64_t *)number = db_value_number(row[0]);
    return 0;
}

int db_read_number(struct db *db, const char *sql, int64_t *number, struct error *err)
{
    int64_t rows = db_query(db, sql, NULL, keep_number, number, err);
    return rows < 0 ? -1 : rows == 1 ? 0 : error_set(err, "damaged; " DAMAGE_ADVICE);
}

static int keep_text(void *texts, const struct db_value *row, struct error *err)
{
    (void)err;
    return json_array_append_new(texts, json_text(row[0].data));
}

json_t *db_read_texts(struct db *db, const char *sql, const struct db_value *values,
                      struct error *err)
{
    json_t *texts = json_array();
    if (db_query(db, sql, values, keep_text, texts, err) >= 0)
        return texts;
    json_decref(texts);
    db_blame(db, err);
    return NULL;
}

static int read_version(struct db *db, int64_t *version, struct error *err)
{
    if (db_read_number(db, SQL_READ_VERSION, version, err) < 0)
        return -1;
    if (*version < 0)
        return error_set(err, "damaged; " DAMAGE_ADVICE);
    if (*version > sql_schema_version)
        return error_set(err,
                         "written by a newer release of Muster (schema %" PRId64
                         "; this one knows %" PRId64 "); run that release",
                         *version, sql_schema_version);
    return 0;
}

/* In one transaction, which closing the connection undoes if a step fails. The version is read
 * again inside it, as another controller may have been quicker. */
static int migrate(struct db *db, struct error *err)
{
    const struct driver *driver = db->driver;
    int64_t version = 0;
    if (driver->script(db, driver->begin_migration, err) < 0 ||
        driver->script(db, SQL_MAKE_VERSION, err) < 0 || read_version(db, &version, err) < 0)
        return -1;
    for (; version < sql_schema_version; version++) {
        if (driver->script(db, sql_migrations[version], err) < 0)
            return error_prefix(err, "cannot migrate to schema %" PRId64, version + 1);
    }
    if (db_write(db, SQL_WRITE_VERSION, DB_VALUES(DB_TEXT(db_number(version).text)), err) < 0)
        return -1;
    return db_commit(db, err) == COMMIT_DONE ? 0 : -1;
}

/* Nothing is written until the database is known to be ours, sound and not too new. */
static int prepare(struct db *db, struct error *err)
{
    bool empty = false;
    int64_t version = 0;
    if (db->driver->inspect(db, &empty, err) < 0 ||
        (!empty && read_version(db, &version, err) < 0) ||
        (db->driver->adopt && db->driver->adopt(db, err) < 0))
        return -1;
    return version == sql_schema_version ? 0 : migrate(db, err);
}

struct db *db_open(const struct db_config *config, struct error *err)
{
    const struct driver *driver =
        db_is_postgresql(config->location) ? &postgresql_driver : &sqlite_driver;
    struct db *db = driver->create(config, err);
    if (!db)
        return NULL;
    db->driver = driver;
    if (prepare(db, err) == 0)
        return db;
    db_blame(db, err);
    db_close(db);
    return NULL;
}

void db_close(struct db *db)
{
    if (!db)
        return;
    free(db->name);
    db->driver->destroy(db);
}

int64_t db_query(struct db *db, const char *sql, const struct db_value *values, db_visitor *visit,
                 void *context, struct error *err)
{
    return db->driver->query(db, sql, values ? values : no_values, visit, context, err);
}

int db_begin(struct db *db, struct error *err)
{
    return db->driver->begin(db, err);
}

int db_write(struct db *db, const char *sql, const struct db_value *values, struct error *err)
{
    return db->driver->write(db, sql, values ? values : no_values, err);
}

enum commit_outcome db_commit(struct db *db, struct error *err)
{
    return db->driver->commit(db, err);
}

void db_rollback(struct db *db)
{
    db->driver->rollback(db);
}

int db_settle(struct db *db, struct error *err)
{
    return db->driver->settle(db, err);
}

int db_evict(struct db *db, const char *owner, struct error *err)
{
    return db->driver->evict ? db->driver->evict(db, owner, err) : 0;
}
