/* The controller's database and the key file that goes with it. */
#ifndef CONTROLLER_DATABASE_H
#define CONTROLLER_DATABASE_H
#include "controller/data_folder.h"
#include "controller/options.h"
#include "store/store.h"

#define DATABASE_PATIENCE_MS (10 * SECOND_MS)

/* A new connection, with the key that its records are sealed under. A database that has none yet
 * gets a new key file, unless --key-file names one. `purpose` and `patience_ms` are as in struct
 * db_config. Blocks. */
struct store *database_open(const struct options *options, const struct data_folder *folder,
                            const char *purpose, int64_t patience_ms, struct error *err);
#endif
