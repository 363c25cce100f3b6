/* Saving many paths at once, where it is not known what they will become: a package manager or a
 * patch is about to change them. Each is an ordinary entry of saved_file.h, and is undone as one.
 * Until it is sealed it is `torn`, so that after a crash it may hold anything. */
#ifndef PROBES_FS_SAVED_PATHS_H
#define PROBES_FS_SAVED_PATHS_H
#include "probes/fs/saved_file.h"

/* Add an entry for each key of `paths`, in that order. They have no link on the way. `folders`, if
 * not NULL, lists further folders that the change will make, innermost first. The entries are
 * durable only once the step is next written; if this fails, it has added none. */
int saved_paths_add(struct saving *saving, const struct root *root, json_t *paths, json_t *folders,
                    struct error *err);

/* Take back, in memory, all but the first `count` entries of the step. */
void saved_paths_drop(struct saving *saving, size_t count);

/* At the end of the fix, note what its paths have become. */
void saved_paths_seal(struct saving *saving, const struct root *root);

/* These two are for undoing `entry`, and act on the `count` entries that come just before it. The
 * first lets them hold anything again, since a package manager is about to run. The second puts
 * them back ahead of their turn. */
void saved_paths_unseal(struct saved_step *step, const json_t *entry, size_t count);
int saved_paths_restore(const struct root *root, const struct saved_step *step, const json_t *entry,
                        size_t count, struct error *err);
#endif
