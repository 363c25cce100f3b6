#include "probes/directory/place.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "checks/check.h"
#include "checks/system_folders.h"
#include "sys/file.h"

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_same_folder(int one, int other)
{
    struct stat a, b;
    return fstat(one, &a) == 0 && fstat(other, &b) == 0 && is_same_inode(&a, &b);
}

/* Whether `inner` is the folder `outer` or lies in it. This goes by inodes, so that neither a link
 * nor a bind mount disguises a folder. Either may be -1. */
static bool folder_holds(int outer, int inner)
{
    int at = fcntl(inner, F_DUPFD_CLOEXEC, 0);
    while (at >= 0 && !is_same_folder(at, outer)) {
        int parent = openat(at, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (parent >= 0 && is_same_folder(parent, at))
            parent = fd_close_after(parent, -1);
        at = fd_close_after(at, parent);
    }
    return at >= 0 && close(at) == 0;
}

static const char *system_folder_in(const struct root *root, int folder)
{
    for (const char *const *path = system_folders; *path; path++) {
        int found = root_find(root, *path, true);
        if (found >= 0 && fd_close_after(found, folder_holds(folder, found)))
            return *path;
    }
    return folder_holds(folder, root->fd) ? "/" : NULL;
}

/* Some systems keep /home in /var/home. Each home there is a system folder under its usual name. */
static bool is_moved_system_folder(const struct root *root, const char *path)
{
    bool found = false;
    for (const char *const *usual = system_folders; *usual && !found; usual++) {
        char *moved = root_resolve(root, *usual, true);
        if (moved && text_starts_with(path, moved) && path[strlen(moved)] == '/') {
            char *respelled = xasprintf("%s%s", *usual, path + strlen(moved));
            found = path_is_system_folder(respelled);
            free(respelled);
        }
        free(moved);
    }
    return found;
}

static bool touches_state(const struct probe_context *context, int folder)
{
    int state = open(context->state, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return state >= 0 &&
           fd_close_after(state, folder_holds(folder, state) || folder_holds(state, folder));
}

static int check_purge(const struct probe_context *context, const char *written, const char *path,
                       struct error *err)
{
    int folder = root_find(&context->root, path, true);
    bool is_listed = path_is_system_folder(path) || is_moved_system_folder(&context->root, path);
    const char *system = is_listed     ? path
                         : folder >= 0 ? system_folder_in(&context->root, folder)
                                       : NULL;
    int rc = 0;
    if (system)
        rc = error_set(
            err,
            "%.200s is not purged, since on this host that would reach the system folder %.200s",
            written, system);
    else if (folder >= 0 && touches_state(context, folder))
        rc = error_set(err, "%.200s is not purged, since that would reach the agent's own state",
                       written);
    return folder < 0 ? rc : fd_close_after(folder, rc);
}

/* What a walk along a path has met. */
struct way {
    struct stat end;  /* What the path leads to or, if that is missing, the last folder. */
    uid_t link_owner; /* Of the latest link that is neither root's nor ours, or 0. */
    bool has_several_owners;
};

static void note_step(void *context, int folder, const char *name)
{
    struct way *way = context;
    struct stat next;
    if (fstat(folder, &way->end) < 0 || fstatat(folder, name, &next, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISLNK(next.st_mode) || next.st_uid == 0 || next.st_uid == geteuid())
        return;
    way->has_several_owners |= way->link_owner != 0 && way->link_owner != next.st_uid;
    way->link_owner = next.st_uid;
}

static struct way walk(const struct root *root, const char *path)
{
    struct way way = {0};
    int end = root_walk(root, path, true, note_step, &way);
    if (end >= 0)
        fd_close_after(end, fstat(end, &way.end));
    return way;
}

/* A user who may write on the way could otherwise have any folder purged, or given to them. */
static int check_links(const struct root *root, const char *written, const char *path,
                       struct error *err)
{
    const struct way given = walk(root, written), resolved = walk(root, path);
    if (given.link_owner != 0 && (given.has_several_owners || given.link_owner != given.end.st_uid))
        return error_set(err,
                         "%.200s leads through a link of the user %ju to what is not theirs; "
                         "remove the link, or give it to root with `chown -h`",
                         written, (uintmax_t)given.link_owner);
    if (!is_same_inode(&given.end, &resolved.end))
        return error_set(err, "%.200s changed while it was looked up; try again", written);
    return 0;
}

char *directory_locate(const struct probe_context *context, json_t *input, struct error *err)
{
    const char *written = json_get_text(input, "path");
    if (!written) {
        error_invalid(err, "the request names no path");
        return NULL;
    }
    char *tidy = path_tidy(written), *path = root_resolve(&context->root, tidy, true);
    if (!path || !text_is_utf8(path, strlen(path))) {
        error_from_errno(err, path ? EILSEQ : errno, "cannot find %.400s", written);
        xstrset(&path, NULL);
    } else if (!path[0]) {
        xstrset(&path, "/");
    }
    free(tidy);
    if (path && (check_links(&context->root, written, path, err) < 0 ||
                 (json_get_flag(input, "purge") && check_purge(context, written, path, err) < 0)))
        xstrset(&path, NULL);
    return path;
}
