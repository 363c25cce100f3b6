/* The database's records as of one moment: written into a backup, or read out of one. Every call
 * blocks. */
#ifndef CONTROLLER_STORAGE_SNAPSHOT_H
#define CONTROLLER_STORAGE_SNAPSHOT_H
#include "backupfile/backup_file.h"
#include "controller/storage/database.h"
#include "core/core.h"

/* Read the records over a connection of its own, and return the writer of their backup. They wait
 * in a nameless file meanwhile, so that a slow client keeps no transaction open. */
struct backup_writer *snapshot_take(const struct options *options, const struct data_folder *folder,
                                    struct file_store *files, struct error *err);

/* A backup that is known to be whole, and usable by this release. */
struct snapshot {
    int fd;
    struct backup_head head;
    struct seal_key key;
    int64_t taken_wall_ms;
    struct batch records; /* Unsealed, and without those of history, which stay in the file. */
    struct core *core;    /* It has loaded the records, and is never started. */
};

/* Read and verify a backup, without writing anything. Call snapshot_close() whatever the
 * outcome. */
int snapshot_open(struct snapshot *snapshot, const char *path, struct error *err);
void snapshot_close(struct snapshot *snapshot);

/* Store its `records` and its history, as store_commit() does. Fails soon after another thread has
 * set *stop. */
enum commit_outcome snapshot_commit(const struct snapshot *snapshot, struct store *store,
                                    const atomic_bool *stop, struct error *err);
#endif
