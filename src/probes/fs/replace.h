/* Changing one file in the root, so that a reader or a crash finds the old file or the new, and
 * nobody can read it meanwhile who may not afterwards. Each returns -1 with errno set. */
#ifndef PROBES_FS_REPLACE_H
#define PROBES_FS_REPLACE_H
#include <sys/types.h>

#include "probes/fs/root.h"

/* -1 in any of these keeps what the file has. */
struct attributes {
    mode_t mode;
    uid_t uid;
    gid_t gid;
};
#define ATTRIBUTES_KEPT ((struct attributes){(mode_t)-1, (uid_t)-1, (gid_t)-1})

/* Give the file at the end of any symbolic links all that can be read from `content`. Makes missing
 * folders. The extended attributes are kept; a new file's mode is 0644 unless one is wanted.
 * A file that cannot be renamed over, such as a bind mount, goes to overwrite_in_place(). */
int replace_content(const struct root *root, const char *path, FILE *content,
                    struct attributes wanted);

/* Write all of `content`, which must be seekable, into the file that an O_PATH descriptor stands
 * for. This alone is not atomic: a reader or a crash may find a mixture. */
int overwrite_in_place(int old, FILE *content, struct attributes wanted);

int replace_attributes(const struct root *root, const char *path, struct attributes wanted);

/* Remove a file, an empty folder, or a symbolic link and not its target. */
int replace_with_nothing(const struct root *root, const char *path);

/* For those who write a draft themselves: the rest of a stream, and then, after its owner and
 * before its mode, the old file's extended attributes. */
int stream_copy(FILE *content, int draft);
int copy_extended_attributes(int old, int draft);
#endif
