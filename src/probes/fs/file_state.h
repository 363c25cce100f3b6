/* The state of one path, described well enough to recognise it and to make it again. It is a JSON
 * object:
 *   content   a text that differs whenever the type or the content does: "missing", "folder",
 *             "file SHA256", "link TARGET" or "special TYPE DEVICE"; or "file" if that was not read
 *   mode, uid, gid
 *   extended  as attributes_read_extended() gives them
 *   bytes     a file's size
 * A symbolic link in the last place is itself what is described and replaced. */
#ifndef PROBES_FS_FILE_STATE_H
#define PROBES_FS_FILE_STATE_H
#include "probes/fs/attributes.h"
#include "probes/fs/root.h"

#define FILE_STATE_MISSING "missing"
#define FILE_STATE_FOLDER "folder"
#define FILE_STATE_FILE "file"

json_t *file_state_read(const struct root *root, const char *path, bool with_content,
                        struct error *err);

/* Whether `content` is of this type, such as FILE_STATE_FILE. */
bool file_state_is(const json_t *state, const char *type);

/* Set `content` to that of a regular file with this hash. */
void file_state_put_hash(json_t *state, const char *sha256);

/* Set `content` to that of a symbolic link. Fails if the target is not UTF-8. */
int file_state_put_target(json_t *state, const char *target);

/* The result borrows from `state`. */
struct attributes file_state_attributes(const json_t *state);

/* Bring a path to `state`. A regular file's content comes from `copy`, a path outside the root,
 * which on a full disk may itself become that file. Returns -1 with errno set. */
int file_state_restore(const struct root *root, const char *path, const json_t *state,
                       const char *copy);

/* The free space that file_state_restore() cannot do without, and the disk on which it needs it. */
struct room_needed {
    int64_t bytes, bytes_free;
    dev_t disk;
};
struct room_needed file_state_room_needed(const struct root *root, const char *path,
                                          const json_t *state, const char *copy);
#endif
