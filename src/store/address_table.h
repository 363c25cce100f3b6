/* Where agents can reach each of the controllers that share a database. */
#ifndef STORE_ADDRESS_TABLE_H
#define STORE_ADDRESS_TABLE_H
#include "base/duration.h"
#include "store/db.h"

/* Each address lengthens every join token, and an agent may have to try them all. The rest are left
 * out. */
#define ADDRESS_TABLE_READ_MAX 16

/* A controller that has been silent for this long is taken to be gone. */
#define ADDRESS_TABLE_FORGET_MS (7 * DAY_MS)

/* Enter a controller's addresses (NULL-terminated), and forget those that none has entered for
 * ADDRESS_TABLE_FORGET_MS. */
int address_table_announce(struct db *db, const char *const *addresses, int64_t wall_ms,
                           struct error *err);

/* A new array: each controller's first address, then each one's second, and so on. */
json_t *address_table_read(struct db *db, struct error *err);
#endif
