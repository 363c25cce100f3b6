/* Opens connections to the controller's database, and reads the key file that goes with it. */
#ifndef CONTROLLER_STORAGE_DATABASE_H
#define CONTROLLER_STORAGE_DATABASE_H
#include "controller/setup/data_folder.h"
#include "controller/setup/options.h"
#include "store/store.h"
#include "sys/file_store.h"

/* How long PostgreSQL may be silent. The connection is then closed and made again, and a commit
 * that may have gone through is read back. */
#define DATABASE_TIMEOUT_MS (10 * SECOND_MS)

/* The key file, its text, and the key that such a text stands for. */
const char *database_key_path(const struct options *options, const struct data_folder *folder);
int database_read_key_text(const struct options *options, const struct data_folder *folder,
                           struct buf *text, struct error *err);
int database_derive_key(const struct buf *file, struct seal_key *key, struct error *err);
int database_read_key(const char *path, struct seal_key *key, struct error *err);

/* A new connection, with the key that its records are sealed under. A database that has none yet
 * gets a new key file, unless --key-file names one. `purpose` and `timeout_ms` are as in struct
 * db_config. Blocks. */
struct store *database_open(const struct options *options, const struct data_folder *folder,
                            const char *purpose, int64_t timeout_ms, struct error *err);

/* The same without the key, which it neither reads nor makes. */
struct store *database_open_unkeyed(const struct options *options, const struct data_folder *folder,
                                    const char *purpose, int64_t timeout_ms, struct error *err);

/* The stored files: in the data folder with SQLite, and else in the database, where they are
 * written under `epoch`. A process may have them open only once; a running controller's are in its
 * `struct stored_files`. End with file_store_close(). Blocks. */
struct file_store *database_open_files(const struct options *options,
                                       const struct data_folder *folder, int64_t epoch,
                                       struct error *err);
#endif
