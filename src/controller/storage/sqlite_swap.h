/* Puts a new SQLite database in the place of a data folder's own, in one step. What was there is
 * kept in DIR/replaced-TIME, which is a data folder itself. Every call blocks. */
#ifndef CONTROLLER_STORAGE_SQLITE_SWAP_H
#define CONTROLLER_STORAGE_SQLITE_SWAP_H
#include "controller/setup/data_folder.h"
#include "controller/storage/snapshot.h"

/* The epoch in the folder's database; 0 if there is none or it cannot be read. */
uint64_t sqlite_swap_old_epoch(const struct data_folder *folder);

/* Swap in a new database that has just what snapshot_commit() stores. */
int sqlite_swap_install(const struct data_folder *folder, const struct seal_key *key,
                        const struct snapshot *snapshot, const atomic_bool *stop,
                        struct error *err);
#endif
