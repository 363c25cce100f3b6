/* Changing one path in one step, so that a reader or a crash finds the old file or the new, and
 * nobody can read it meanwhile who may not afterwards. Each function returns -1 with errno set.
 * Fixes do not call these, but go through transaction.h. */
#ifndef PROBES_FS_REPLACE_H
#define PROBES_FS_REPLACE_H
#include "probes/fs/attributes.h"
#include "probes/fs/root.h"

/* Give the file at the end of any symbolic links all that can be read from `content`, and make any
 * missing folders. Returns 1 for a file that cannot be renamed over, such as a bind mount. */
int replace_content(const struct root *root, const char *path, FILE *content,
                    struct attributes wanted);

/* Overwrite such a file. This alone is not one step: see overwrite_in_place() in draft.h. */
int replace_in_place(const struct root *root, const char *path, FILE *content,
                     struct attributes wanted);

int replace_attributes(const struct root *root, const char *path, struct attributes wanted);

/* Remove a file, an empty folder, or a symbolic link and not its target. */
int replace_with_nothing(const struct root *root, const char *path);

/*
 * The rest are mostly for an undo, and follow no link in the last place.
 */

/* As replace_content(), but over anything that is no folder. */
int replace_with_file(const struct root *root, const char *path, FILE *content,
                      struct attributes wanted);

/* Make the open file `source` the file at `path`, which takes no room on their common disk. */
int replace_with_hard_link(const struct root *root, const char *path, int source,
                           struct attributes wanted);

/* A node is a special file, or a folder, for which the path must be free. */
int replace_with_link(const struct root *root, const char *path, const char *target,
                      struct attributes wanted);
int replace_with_node(const struct root *root, const char *path, mode_t type, dev_t device,
                      struct attributes wanted);

int replace_folder_with_nothing(const struct root *root, const char *path);

/* Delete the draft that a crash may have left beside a path. */
void replace_drop_draft(const struct root *root, const char *path);
#endif
