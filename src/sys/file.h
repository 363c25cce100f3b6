/* Whole files, read with a bound and replaced so that a crash leaves the old or the new. */
#ifndef SYS_FILE_H
#define SYS_FILE_H
#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/json.h"

#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

/* The kernel's id is a UUID of 37 bytes, with its newline. A file beyond this bound is not read. */
#define BOOT_ID_BYTES_MAX 256

/* Append the file to `out`. A missing file is ERROR_NOT_FOUND, and one that is longer than
 * `bytes_max` is ERROR_INVALID. */
int file_read(const char *path, size_t bytes_max, struct buf *out, struct error *err);
int fd_read_all(int fd, size_t bytes_max, struct buf *out, struct error *err);

int file_digest(const char *path, struct digest *digest, struct error *err);

/* Whether `name`, which has no slash, is what an editor, a merge or a patch leaves beside a file:
 * x~, #x#, .#x, x.swp, x.bak, x.orig and the like. */
bool file_name_is_backup(const char *name);

/* These two return -1 with errno set. */
int fd_write_all(int fd, const void *data, size_t length);
int file_sync_parent(const char *path);

/* Close `fd` without disturbing the errno of the work that gave `rc`, and return that. */
int fd_close_after(int fd, int rc);

/* Write PATH.tmp, sync it, rename it to PATH and sync the folder. Use it only in a folder that this
 * process has locked, since a leftover PATH.tmp is replaced. */
int file_replace(const char *path, const void *data, size_t length, mode_t mode, struct error *err);

/* As file_replace(), for a file that only its owner may read. */
int file_replace_json(const char *path, const json_t *value, struct error *err);

/* As file_replace(), but write nothing if the file has that text already, so that an ordinary start
 * needs no free space. */
int file_update(const char *path, const char *text, mode_t mode, struct error *err);

/* Make the folder, and its parents, if missing. Only the last one gets `mode`. */
int folder_make(const char *path, mode_t mode, struct error *err);

/* These two take a file, or a folder with all that is below it. They follow no link, and pass over
 * what they cannot reach. */
int64_t tree_bytes(const char *path);
void tree_remove(const char *path);

/* Fail unless the folder's disk has this much free. */
int folder_check_room(const char *path, uint64_t bytes, struct error *err);

/* Lock the folder against a second `program` until the returned descriptor is closed or the
 * process ends. ERROR_CONFLICT if it is taken. */
int folder_lock(const char *path, const char *program, struct error *err);

/* Raise the soft limit on open files to the hard one, and return it. */
size_t open_files_raise_limit(void);
#endif
