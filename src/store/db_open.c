#include "store/db_open.h"

#include <inttypes.h>

#include "store/driver.h"
#include "store/postgresql.h"
#include "store/sql.h"
#include "store/sqlite.h"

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

/* All migrations run in one transaction, which closing the connection undoes if a step fails. The
 * version is read again inside it, as another controller may have been quicker. */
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
