/* Changing one path in one step, so that a reader or a crash finds the old file or the new, and
 * nobody can read it meanwhile who may not afterwards. Each function returns -1 with errno set.
 * Fixes do not call these, but go through transaction.h. */
#ifndef PROBES_FS_REPLACE_H
#define PROBES_FS_REPLACE_H
#include "probes/fs/attributes.h"
#include "probes/fs/root.h"

/* Give the file at the end of any symbolic links all that can be read from `content`, and make any
 * missing folders. A file that cannot be renamed over, such as a bind mount, is overwritten. */
int replace_content(const struct root *root, const char *path, FILE *content,
                    struct attributes wanted);

int replace_attributes(const struct root *root, const char *path, struct attributes wanted);

/* Remove a file, an empty folder, or a symbolic link and not its target. */
int replace_with_nothing(const struct root *root, const char *path);
#endif
