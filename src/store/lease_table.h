/* The lease in a database that controllers share: one row, which says who leads. pure/lease.h has
 * the rules. */
#ifndef STORE_LEASE_TABLE_H
#define STORE_LEASE_TABLE_H
#include "pure/lease.h"
#include "store/db.h"

int lease_table_read(struct db *db, struct lease_row *row, struct error *err);

/* These two return 1 if it was done, and 0 if the lease is no longer as `seen` or `epoch` has it.
 * Taking the lease gives it the next epoch. */
int lease_table_take(struct db *db, const struct lease_row *seen, const struct lease *lease,
                     struct error *err);
int lease_table_extend(struct db *db, int64_t epoch, struct error *err);

/* Let a standby take the lease at once. */
int lease_table_release(struct db *db, int64_t epoch, struct error *err);
#endif
