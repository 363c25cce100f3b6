#include "probes/fs/file_state.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "probes/fs/hash.h"
#include "probes/fs/replace.h"
#include "sys/file.h"

#define LINK "link"
#define SPECIAL "special"

bool file_state_is(const json_t *state, const char *type)
{
    return text_starts_with(json_get_text_or(state, "content", ""), type);
}

void file_state_put_hash(json_t *state, const char *sha256)
{
    json_put(state, "content", json_sprintf(FILE_STATE_FILE " %s", sha256));
}

int file_state_put_target(json_t *state, const char *target)
{
    return json_object_set_new(state, "content", json_sprintf(LINK " %s", target));
}

struct attributes file_state_attributes(const json_t *state)
{
    return (struct attributes){.mode = (mode_t)json_get_int(state, "mode", -1),
                               .uid = (uid_t)json_get_int(state, "uid", -1),
                               .gid = (gid_t)json_get_int(state, "gid", -1),
                               .extended = json_object_get(state, "extended")};
}

static int describe_link(int found, json_t *state)
{
    char target[PATH_MAX] = "";
    if (readlinkat(found, "", target, sizeof(target) - 1) < 0)
        return -1;
    errno = EILSEQ;
    return file_state_put_target(state, target);
}

static int describe_content(int found, const struct stat *status, bool with_content, json_t *state)
{
    struct digest digest;
    if (S_ISLNK(status->st_mode))
        return describe_link(found, state);
    if (S_ISDIR(status->st_mode)) {
        json_put_text(state, "content", FILE_STATE_FOLDER);
    } else if (!S_ISREG(status->st_mode)) {
        json_put(
            state, "content",
            json_sprintf(SPECIAL " %u %ju", status->st_mode & S_IFMT, (uintmax_t)status->st_rdev));
    } else if (!with_content) {
        json_put_text(state, "content", FILE_STATE_FILE);
    } else if (hash_found_file(found, &digest) == 0) {
        file_state_put_hash(state, digest.hex);
    } else {
        return -1;
    }
    return 0;
}

static int describe(int found, bool with_content, json_t *state)
{
    struct stat status;
    if (fstat(found, &status) < 0 || describe_content(found, &status, with_content, state) < 0)
        return -1;
    json_put_int(state, "mode", status.st_mode & ALLPERMS);
    json_put_int(state, "uid", status.st_uid);
    json_put_int(state, "gid", status.st_gid);
    json_put_int(state, "bytes", status.st_size);
    return json_object_set_new(state, "extended",
                               S_ISLNK(status.st_mode) ? json_object()
                                                       : attributes_read_extended(found));
}

json_t *file_state_read(const struct root *root, const char *path, bool with_content,
                        struct error *err)
{
    int found = root_find(root, path, false);
    if (found < 0 && errno_is_missing())
        return json_pack("{ss}", "content", FILE_STATE_MISSING);
    json_t *state = json_object();
    if (found >= 0 && fd_close_after(found, describe(found, with_content, state)) == 0)
        return state;
    error_from_errno(err, errno, "cannot read %.400s", path);
    json_decref(state);
    return NULL;
}

static bool is_disk_full(void)
{
    return errno == ENOSPC || errno == EDQUOT;
}

/* Three ways, the safest first. The last two need no free space. */
static int restore_file(const struct root *root, const char *path, struct attributes wanted,
                        const char *copy)
{
    FILE *content = fopen(copy, "re");
    if (!content)
        return -1;
    int rc = replace_with_file(root, path, content, wanted);
    bool is_full = rc < 0 && is_disk_full();
    if (is_full)
        rc = replace_with_hard_link(root, path, fileno(content), wanted);
    if (rc > 0 || (rc < 0 && is_full))
        rc = replace_in_place(root, path, content, wanted);
    int cause = is_full ? ENOSPC : errno;
    fclose(content);
    errno = cause;
    return rc;
}

static int restore_special(const struct root *root, const char *path, const char *numbers,
                           struct attributes wanted)
{
    char *rest;
    mode_t type = (mode_t)strtoul(numbers, &rest, 10);
    return replace_with_node(root, path, type, (dev_t)strtoull(rest, NULL, 10), wanted);
}

/* What is there goes first, unless the new thing can be renamed over it. */
static int clear_the_way(const struct root *root, const char *path, const json_t *state)
{
    struct stat status;
    int found = root_find(root, path, false);
    if (found < 0 || fd_close_after(found, fstat(found, &status)) < 0)
        return 0;
    bool must_go = S_ISDIR(status.st_mode) || file_state_is(state, FILE_STATE_FOLDER) ||
                   file_state_is(state, FILE_STATE_MISSING);
    return must_go ? replace_with_nothing(root, path) : 0;
}

int file_state_restore(const struct root *root, const char *path, const json_t *state,
                       const char *copy)
{
    const char *content = json_get_text_or(state, "content", "");
    struct attributes wanted = file_state_attributes(state);
    if (clear_the_way(root, path, state) < 0)
        return -1;
    if (file_state_is(state, FILE_STATE_FILE))
        return restore_file(root, path, wanted, copy);
    if (file_state_is(state, LINK " "))
        return replace_with_link(root, path, content + strlen(LINK " "), wanted);
    if (file_state_is(state, FILE_STATE_FOLDER))
        return replace_with_node(root, path, S_IFDIR, 0, wanted);
    if (file_state_is(state, SPECIAL " "))
        return restore_special(root, path, content + strlen(SPECIAL " "), wanted);
    return 0;
}

/* A hard link cannot cross from one mount to another, even of the same disk. Before Linux 5.8 only
 * the disk is known. */
static bool is_same_mount(const struct statx *a, const struct statx *b)
{
    return a->stx_dev_major == b->stx_dev_major && a->stx_dev_minor == b->stx_dev_minor &&
           (!(a->stx_mask & STATX_MNT_ID) || a->stx_mnt_id == b->stx_mnt_id);
}

static struct room_needed room_at(int place, int64_t bytes, const char *copy)
{
    struct stat status;
    struct statvfs disk;
    struct statx here, there;
    if (fstat(place, &status) < 0 || fstatvfs(place, &disk) < 0 || disk.f_blocks == 0)
        return (struct room_needed){0};
    bool can_link = statx(place, "", AT_EMPTY_PATH, STATX_MNT_ID, &here) == 0 &&
                    statx(AT_FDCWD, copy, 0, STATX_MNT_ID, &there) == 0 &&
                    is_same_mount(&here, &there);
    int64_t block = (int64_t)disk.f_frsize;
    int64_t held = S_ISREG(status.st_mode) ? status.st_blocks * S_BLKSIZE : 0;
    int64_t lacking = (bytes + block - 1) / block * block - held;
    return (struct room_needed){
        .bytes = can_link || lacking < 0 ? 0 : lacking,
        .bytes_free = (int64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * block,
        .disk = status.st_dev};
}

struct room_needed file_state_room_needed(const struct root *root, const char *path,
                                          const json_t *state, const char *copy)
{
    const char *name;
    int place = root_find(root, path, false);
    if (place < 0)
        place = root_open_parent(root, path, &name);
    if (place < 0)
        return (struct room_needed){0};
    struct room_needed room = room_at(place, json_get_int(state, "bytes", 0), copy);
    close(place);
    return room;
}
