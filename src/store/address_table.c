#include "store/address_table.h"

#define SQL_ANNOUNCE                                                            \
    "INSERT INTO addresses (address, place, seen_wall_ms) VALUES ($1, $2, $3) " \
    "ON CONFLICT (address) DO UPDATE SET place = excluded.place, "              \
    "seen_wall_ms = excluded.seen_wall_ms"
#define SQL_FORGET "DELETE FROM addresses WHERE seen_wall_ms < $1"
#define SQL_ADDRESSES "SELECT address FROM addresses ORDER BY place, address LIMIT $1"

int address_table_announce(struct db *db, const char *const *addresses, int64_t wall_ms,
                           struct error *err)
{
    for (int64_t i = 0; addresses[i]; i++) {
        if (db_query(db, SQL_ANNOUNCE,
                     DB_VALUES(DB_TEXT(addresses[i]), DB_TEXT(db_number(i).text),
                               DB_TEXT(db_number(wall_ms).text)),
                     NULL, NULL, err) < 0)
            return db_blame(db, err);
    }
    if (db_query(db, SQL_FORGET,
                 DB_VALUES(DB_TEXT(db_number(wall_ms - ADDRESS_TABLE_FORGET_MS).text)), NULL, NULL,
                 err) < 0)
        return db_blame(db, err);
    return 0;
}

json_t *address_table_read(struct db *db, struct error *err)
{
    return db_read_texts(db, SQL_ADDRESSES,
                         DB_VALUES(DB_TEXT(db_number(ADDRESS_TABLE_READ_MAX).text)), err);
}
