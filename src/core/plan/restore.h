/* What becomes of a fleet that is restored from a backup. Its subclouds have lived on, so they may
 * be ahead of what the backup asks of them. Nothing may undo that unless an operator says so. */
#ifndef CORE_PLAN_RESTORE_H
#define CORE_PLAN_RESTORE_H
#include "core/record/change.h"

#define RESTORE_WARNING                                                                          \
    "every later change is undone: deleted users and hosts and revoked join tokens work again, " \
    "and locks, new secrets and CA rotations are forgotten"

struct restore_terms {
    int64_t backup_wall_ms;  /* When the backup was taken. */
    uint64_t replaced_epoch; /* Of the database that the backup replaces, or 0. */
};

/* A plan (see core/plan.h) that records the taking of a backup. */
int plan_backup(struct change *change);

/* Append the records to store along with the backup's own. `core` has loaded those and not been
 * started; after this it is fit only to be read and freed. Returns how many rollouts wait. */
size_t restore_plan(struct core *core, const struct restore_terms *terms, struct batch *batch);

/* Add an admin with this token, under a name that takes no user's token away. Returns that name,
 * to be freed. */
char *restore_plan_admin(const struct core *core, const char *token_sha256, struct batch *batch,
                         struct error *err);
#endif
