/* Writing the new version of a file. As a rule that is a draft beside the old file, which only its
 * owner can read until it is complete, and which is then renamed into place. A function with no
 * `err` returns -1 with errno set. */
#ifndef PROBES_FS_DRAFT_H
#define PROBES_FS_DRAFT_H
#include <stdio.h>

#include "base/error.h"
#include "probes/fs/attributes.h"

#define NEW_FILE_MODE 0644

/* Writes a file's content to `fd`. The two below take a FILE and a json_t as their context. */
typedef int content_writer(void *context, int fd, struct error *err);
int content_from_stream(void *stream, int fd, struct error *err);
int content_from_json(void *object, int fd, struct error *err);

/* Write the rest of a stream to a draft. */
int stream_copy(FILE *content, int draft);

/* Give a draft whose content is complete its attributes, and sync it. It takes the extended
 * attributes, and whatever `wanted` leaves open, from the file that the O_PATH descriptor `model`
 * stands for. If that is -1 or no regular file, the default mode is 0644. */
int draft_finish(int draft, int model, struct attributes wanted, bool keep_times);

/* An O_PATH descriptor for the link, folder or special file that has just been made at `name`.
 * Whoever may write in `folder` may have put something else there since, to have it given a new
 * owner or mode. So another type, a second name or a folder that is not empty is EAGAIN. */
int draft_open_node(int folder, const char *name, mode_t type);

/* Make a symbolic link that has the owner in `wanted`. */
int draft_make_link(int folder, const char *name, const char *target, struct attributes wanted);

/* As fstat(), but fails with EISDIR for a folder and with ENOTSUP for any other special file. */
int require_regular_file(int fd, struct stat *status);

/* Write all of `content`, which must be seekable, into the file that the O_PATH descriptor `old`
 * stands for. This is for a file that no draft can be renamed over, such as a mount point. It is
 * not atomic: a reader or a crash may find a mixture. */
int overwrite_in_place(int old, FILE *content, struct attributes wanted);
#endif
