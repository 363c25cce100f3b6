#include "probes/fs/watch_list.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "sys/file.h"

/* No IN_MODIFY on folders: a busy log beside the file would wake the agent at each line. */
#define FOLDER_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB)

/* These are not in <linux/magic.h>. */
#define UBIFS_MAGIC 0x24051905
#define ZFS_MAGIC 0x2fc12fc1

/* inotify takes a watch on any file system, but reports only what is done through this kernel's
 * file calls. That is all that happens to these, unlike /proc, NFS or FUSE. */
static bool reports_changes(int fd)
{
    static const uint32_t local[] = {
        BTRFS_SUPER_MAGIC, EROFS_SUPER_MAGIC_V1, EXT4_SUPER_MAGIC,      F2FS_SUPER_MAGIC,
        JFFS2_SUPER_MAGIC, MSDOS_SUPER_MAGIC,    OVERLAYFS_SUPER_MAGIC, RAMFS_MAGIC,
        SQUASHFS_MAGIC,    TMPFS_MAGIC,          UBIFS_MAGIC,           XFS_SUPER_MAGIC,
        ZFS_MAGIC,
    };
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_LEN(local); i++) {
        if (local[i] == (uint32_t)system.f_type)
            return true;
    }
    return false;
}

/* Returns [watch descriptor, whether it reports every change], borrowed; or NULL with errno set. */
static json_t *find_watch(struct watch_list *watches, int fd, uint32_t events)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return NULL;
    struct phrase key;
    snprintf(key.text, sizeof(key.text), "%jx %jx %" PRIx32, (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino, events);
    json_t *found = json_object_get(watches->known, key.text);
    if (found)
        return found;

    int watch = inotify_add_watch(watches->inotify, descriptor_path(fd).text, events | IN_MASK_ADD);
    if (watch < 0)
        return NULL;
    found = json_pack("[ib]", watch, reports_changes(fd));
    json_put(watches->known, key.text, found);
    return found;
}

static bool has_mark(const struct watch_list *watches, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(watches->marks); i++) {
        if (json_equal(json_array_get(watches->marks, i), wanted))
            return true;
    }
    return false;
}

/* Takes over the mark. */
static void add_mark(struct watch_list *watches, json_t *mark)
{
    if (json_array_size(watches->marks) == WATCH_LIST_MARKS_MAX)
        watches->failure = ENAMETOOLONG;
    else if (!has_mark(watches, mark))
        json_array_append(watches->marks, mark);
    json_decref(mark);
}

static void mark_in(struct watch_list *watches, const json_t *watch, const char *name)
{
    watches->may_miss |= json_is_false(json_array_get(watch, 1));
    /* JSON cannot carry a name that is not UTF-8. That is marked as null, which matches any. */
    add_mark(watches, json_pack("[Oo?]", json_array_get(watch, 0), json_string(name)));
}

static void mark(struct watch_list *watches, int fd, const char *name, uint32_t events)
{
    if (json_array_size(watches->marks) == WATCH_LIST_MARKS_MAX) {
        watches->failure = ENAMETOOLONG;
        return;
    }
    json_t *watch = find_watch(watches, fd, events);
    if (watch)
        mark_in(watches, watch, name);
    else
        watches->failure = errno;
}

static void mark_name(void *watches, int folder, const char *name)
{
    mark(watches, folder, name, FOLDER_EVENTS);
}

/* Returns {"marks" (of the way to the folder), "watch" (its own)}, or null if the way has any flaw.
 */
static json_t *walk_to_folder(const struct watch_list *watches, const char *folder)
{
    struct watch_list way = {.root = watches->root,
                             .inotify = watches->inotify,
                             .known = watches->known,
                             .marks = json_array()};
    int fd = root_walk(way.root, folder, true, mark_name, &way);
    json_t *watch =
        fd < 0 || way.failure || way.may_miss ? NULL : find_watch(&way, fd, FOLDER_EVENTS);
    json_t *found = watch ? json_pack("{sO sO}", "marks", way.marks, "watch", watch) : json_null();
    if (fd >= 0)
        close(fd);
    json_decref(way.marks);
    return found;
}

/* Mark the way to the path's last name, as it was walked for the first path in that folder. Returns
 * whether that could be done. */
static bool mark_known_way(struct watch_list *watches, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : "";
    if (watches->failure || name[strspn(name, ".")] == '\0')
        return false;
    char *key = xasprintf("%d %.*s", watches->root->fd, (int)(name - path), path);
    json_t *way = json_object_get(watches->known, key);
    if (!way) {
        way = walk_to_folder(watches, strchr(key, ' ') + 1);
        json_object_set_new_nocheck(watches->known, key, way);
    }
    free(key);
    if (json_is_null(way))
        return false;

    size_t i;
    json_t *marks = json_object_get(way, "marks"), *on_the_way;
    json_array_foreach(marks, i, on_the_way)
        add_mark(watches, json_incref(on_the_way));
    mark_in(watches, json_object_get(way, "watch"), name);
    return true;
}

/* Returns a descriptor for what the path leads to, with its status; or -1. */
static int mark_way(struct watch_list *watches, const char *path, struct stat *status)
{
    if (mark_known_way(watches, path)) {
        int last = root_find(watches->root, path, false);
        if (last < 0 ? errno == ENOENT : fstat(last, status) == 0 && !S_ISLNK(status->st_mode))
            return last;
        if (last >= 0)
            close(last);
    }
    int fd = root_walk(watches->root, path, true, mark_name, watches);
    if (fd >= 0 && fstat(fd, status) < 0)
        fd = fd_close_after(fd, -1);
    watches->may_miss |= fd < 0 && !errno_is_missing();
    return fd;
}

void watch_list_add_folder(struct watch_list *watches, int folder)
{
    mark(watches, folder, NULL, FOLDER_EVENTS | IN_MODIFY);
}

void watch_list_add(struct watch_list *watches, const char *path)
{
    struct stat status;
    int fd = path ? mark_way(watches, path, &status) : -1;
    if (fd < 0)
        return;
    mark(watches, fd, "", IN_ATTRIB | (S_ISREG(status.st_mode) ? IN_MODIFY : 0));
    close(fd);
}

void watch_list_add_lock(struct watch_list *watches, const char *path)
{
    struct stat status;
    int fd = mark_way(watches, path, &status);
    if (fd < 0)
        return;
    mark(watches, fd, "", IN_CLOSE_WRITE);
    close(fd);
}
