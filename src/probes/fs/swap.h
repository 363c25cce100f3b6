/* The new files of a journalled transaction: each is staged beside its target under a spare name,
 * and then all are swapped into place. Fixes do not call these, but go through transaction.h. */
#ifndef PROBES_FS_SWAP_H
#define PROBES_FS_SWAP_H
#include "probes/fs/draft.h"
#include "probes/fs/journal.h"

/* `path` must be one of the journal's. */
int swap_stage_file(const struct journal *journal, const char *path, struct attributes wanted,
                    content_writer *fill, void *context, struct error *err);
int swap_stage_link(const struct journal *journal, const char *path, const char *target,
                    struct error *err);

/* Stage the planned copies, and rename all that is staged into place. Each old file stays beside
 * the new one, under a spare name, until the journal is settled. */
int swap_all(const struct journal *journal, struct error *err);
#endif
