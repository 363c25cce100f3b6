/* The errand --restore. core/restore.h has its rules. */
#ifndef CONTROLLER_RESTORATION_H
#define CONTROLLER_RESTORATION_H
#include "controller/daemon.h"
#include "controller/storage/snapshot.h"

/* Before the daemon is opened, as that would make up a key: refuse a PostgreSQL database that is in
 * use, and write the backup's key file unless there is one. */
int restoration_prepare(const struct options *options, const struct snapshot *snapshot,
                        struct error *err);

/* The daemon must lead. The records are stored last, all or none. */
int restoration_perform(struct daemon *daemon, struct snapshot *snapshot, struct error *err);
#endif
