#include "store/lease_table.h"

#include <stdio.h>

#define SQL_READ "SELECT epoch, beat, holder, duration_ms FROM lease"
/* Every change of the row raises `beat`, so that alone tells whether it is still as it was seen. */
#define SQL_TAKE                                                                          \
    "UPDATE lease SET epoch = epoch + 1, beat = beat + 1, holder = $1, duration_ms = $2 " \
    "WHERE beat = $3 RETURNING epoch"
#define SQL_EXTEND "UPDATE lease SET beat = beat + 1 WHERE epoch = $1 RETURNING epoch"
#define SQL_RELEASE "UPDATE lease SET beat = beat + 1, holder = '' WHERE epoch = $1"

static int keep_row(void *context, const struct db_value *columns, struct error *err)
{
    (void)err;
    struct lease_row *row = context;
    *row = (struct lease_row){.epoch = db_value_number(columns[0]),
                              .beat = db_value_number(columns[1]),
                              .duration_ms = db_value_number(columns[3])};
    snprintf(row->holder, sizeof(row->holder), "%s", columns[2].data);
    return 0;
}

int lease_table_read(struct db *db, struct lease_row *row, struct error *err)
{
    int64_t rows = db_query(db, SQL_READ, NULL, keep_row, row, err);
    if (rows == 1)
        return 0;
    if (rows >= 0)
        error_set(err, "its lease is damaged; " DAMAGE_ADVICE);
    return db_blame(db, err);
}

/* Returns whether it gave a row. */
static int update(struct db *db, const char *sql, const struct db_value *values, struct error *err)
{
    int64_t rows = db_query(db, sql, values, NULL, NULL, err);
    return rows < 0 ? db_blame(db, err) : rows > 0;
}

/* A holder that froze in the middle of a transaction would keep its locks for ever. */
int lease_table_take(struct db *db, const struct lease_row *seen, const struct lease *lease,
                     struct error *err)
{
    if (*seen->holder && db_evict(db, seen->holder, err) < 0)
        return db_blame(db, err);
    return update(db, SQL_TAKE,
                  DB_VALUES(DB_TEXT(lease->name), DB_TEXT(db_number(lease->duration_ms).text),
                            DB_TEXT(db_number(seen->beat).text)),
                  err);
}

int lease_table_extend(struct db *db, int64_t epoch, struct error *err)
{
    return update(db, SQL_EXTEND, DB_VALUES(DB_TEXT(db_number(epoch).text)), err);
}

int lease_table_release(struct db *db, int64_t epoch, struct error *err)
{
    return update(db, SQL_RELEASE, DB_VALUES(DB_TEXT(db_number(epoch).text)), err);
}
