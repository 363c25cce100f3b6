/* What each kind of database provides, behind db.h and db_open.h. */
#ifndef STORE_DRIVER_H
#define STORE_DRIVER_H
#include "store/db.h"

/* The start of each driver's own struct. */
struct db {
    const struct driver *driver;
    char *name;
};

/* The functions that have no comment are as their namesakes in db.h. */
struct driver {
    /* Make the driver's struct and set its name, without touching the database. */
    struct db *(*create)(const struct db_config *config, struct error *err);
    void (*destroy)(struct db *db);

    /* Connect, and refuse a database that is not ours or not sound. Sets *empty if nothing has set
     * it up. */
    int (*inspect)(struct db *db, bool *empty, struct error *err);
    /* Make the settings that need a write, once the database is known to be fit for use.
     * Optional. */
    int (*adopt)(struct db *db, struct error *err);
    /* The start of a transaction that migrates it. It keeps other migrations out, marks the
     * database as ours, and gives sql.h's types a meaning. */
    const char *begin_migration;

    int (*script)(struct db *db, const char *sql, struct error *err); /* Many statements. */
    int64_t (*query)(struct db *db, const char *sql, const struct db_value *values,
                     db_visitor *visit, void *context, struct error *err);
    int (*begin)(struct db *db, struct error *err);
    int (*write)(struct db *db, const char *sql, const struct db_value *values, struct error *err);
    enum commit_outcome (*commit)(struct db *db, struct error *err);
    void (*rollback)(struct db *db);
    int (*settle)(struct db *db, struct error *err);
    int (*evict)(struct db *db, const char *owner, struct error *err); /* Optional. */
};

#endif
