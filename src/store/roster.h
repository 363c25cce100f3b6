/* What the controllers that share a database tell each other through it: who holds the lease (see
 * core/lease.h), and where each can be reached. */
#ifndef STORE_ROSTER_H
#define STORE_ROSTER_H
#include "core/lease.h"
#include "store/db.h"

#define ROSTER_ADDRESSES_MAX 16
#define ROSTER_FORGET_MS (7 * DAY_MS)

int roster_read_lease(struct db *db, struct lease_row *row, struct error *err);

/* These two return 1 if it was done, and 0 if the lease is no longer as `seen` or `epoch` has it.
 * Taking it gives it the next epoch. */
int roster_take_lease(struct db *db, const struct lease_row *seen, const struct lease *taker,
                      struct error *err);
int roster_renew_lease(struct db *db, int64_t epoch, struct error *err);

/* Let a standby take it at once. */
int roster_release_lease(struct db *db, int64_t epoch, struct error *err);

/* Enter a controller's addresses for agents (NULL-terminated), and forget those that none has
 * entered for ROSTER_FORGET_MS. */
int roster_announce(struct db *db, const char *const *addresses, int64_t wall_ms,
                    struct error *err);

/* A new array: each controller's first address, then each one's second, and so on. */
json_t *roster_addresses(struct db *db, struct error *err);
#endif
