#include "store/roster.h"

#include <stdio.h>

#include "store/driver.h"

#define SQL_READ "SELECT epoch, beat, holder, duration_ms FROM lease"
/* Every change of the row raises `beat`, so that alone tells whether it is still as it was seen. */
#define SQL_TAKE                                                                          \
    "UPDATE lease SET epoch = epoch + 1, beat = beat + 1, holder = $1, duration_ms = $2 " \
    "WHERE beat = $3 RETURNING epoch"
#define SQL_RENEW "UPDATE lease SET beat = beat + 1 WHERE epoch = $1 RETURNING epoch"
#define SQL_RELEASE "UPDATE lease SET beat = beat + 1, holder = '' WHERE epoch = $1"

#define SQL_ANNOUNCE                                                            \
    "INSERT INTO addresses (address, place, seen_wall_ms) VALUES ($1, $2, $3) " \
    "ON CONFLICT (address) DO UPDATE SET place = excluded.place, "              \
    "seen_wall_ms = excluded.seen_wall_ms"
#define SQL_FORGET "DELETE FROM addresses WHERE seen_wall_ms < $1"
#define SQL_ADDRESSES "SELECT address FROM addresses ORDER BY place, address LIMIT $1"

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

int roster_read_lease(struct db *db, struct lease_row *row, struct error *err)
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
int roster_take_lease(struct db *db, const struct lease_row *seen, const struct lease *taker,
                      struct error *err)
{
    if (*seen->holder && db_evict(db, seen->holder, err) < 0)
        return db_blame(db, err);
    return update(db, SQL_TAKE,
                  DB_VALUES(DB_TEXT(taker->name), DB_TEXT(db_number(taker->duration_ms).text),
                            DB_TEXT(db_number(seen->beat).text)),
                  err);
}

int roster_renew_lease(struct db *db, int64_t epoch, struct error *err)
{
    return update(db, SQL_RENEW, DB_VALUES(DB_TEXT(db_number(epoch).text)), err);
}

int roster_release_lease(struct db *db, int64_t epoch, struct error *err)
{
    return update(db, SQL_RELEASE, DB_VALUES(DB_TEXT(db_number(epoch).text)), err);
}

int roster_announce(struct db *db, const char *const *addresses, int64_t wall_ms, struct error *err)
{
    for (int64_t i = 0; addresses[i]; i++) {
        if (update(db, SQL_ANNOUNCE,
                   DB_VALUES(DB_TEXT(addresses[i]), DB_TEXT(db_number(i).text),
                             DB_TEXT(db_number(wall_ms).text)),
                   err) < 0)
            return -1;
    }
    return update(db, SQL_FORGET, DB_VALUES(DB_TEXT(db_number(wall_ms - ROSTER_FORGET_MS).text)),
                  err);
}

json_t *roster_addresses(struct db *db, struct error *err)
{
    return db_read_texts(db, SQL_ADDRESSES,
                         DB_VALUES(DB_TEXT(db_number(ROSTER_ADDRESSES_MAX).text)), err);
}
