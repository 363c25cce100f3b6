/* Carries out --restore: loads a backup into the database. core/plan/restore.h has the rules. */
#ifndef CONTROLLER_RESTORATION_H
#define CONTROLLER_RESTORATION_H
#include "controller/daemon.h"
#include "controller/storage/snapshot.h"

/* Refuse a PostgreSQL database that is in use, and write the backup's key file unless there is one.
 * Call it before the daemon is opened, which would make a new key. */
int restoration_prepare(const struct options *options, const struct snapshot *snapshot,
                        struct error *err);

/* The daemon must lead. The records are stored last, all or none. */
int restoration_perform(struct daemon *daemon, struct snapshot *snapshot, struct error *err);
#endif
