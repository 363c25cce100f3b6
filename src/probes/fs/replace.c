#include "probes/fs/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probes/fs/draft.h"
#include "sys/file.h"

#define NEW_FOLDER_MODE 0755

/* Fixes run one at a time, so one name will do, and the next fix here removes what a power cut
 * left. It starts with a dot so that programs which read a whole folder pass over it. */
#define DRAFT_NAME ".muster-draft"

/* A path, split at its last name. */
struct split_path {
    char folder[PATH_MAX];
    char name[PATH_MAX];
};

static int fail_with(int cause)
{
    errno = cause;
    return -1;
}

static int split_at_last_name(struct split_path *split, const char *folder, const char *rest)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof(path), "%s/%s", folder, rest) >= (int)sizeof(path))
        return fail_with(ENAMETOOLONG);
    memcpy(split->folder, path, sizeof(path));
    snprintf(split->name, sizeof(split->name), "%s", basename(path));
    const char *parent = dirname(split->folder);
    memmove(split->folder, parent, strlen(parent) + 1);
    return strchr(split->name, '/') ? fail_with(EISDIR) : 0;
}

static int make_folder(int parent, const char *name)
{
    mode_t mask = umask(0);
    int rc = mkdirat(parent, name, NEW_FOLDER_MODE);
    umask(mask);
    return rc == 0 ? fsync(parent) : -1;
}

static int open_or_make_folder(const struct root *root, const char *path)
{
    int folder = root_open_folder(root, path);
    if (folder >= 0 || errno != ENOENT)
        return folder;

    folder = root_open_folder(root, "/");
    for (size_t end = 0; folder >= 0 && path[end += strspn(path + end, "/")];) {
        size_t start = end;
        end += strcspn(path + end, "/");
        char *prefix = xstrndup(path, end);
        int next = root_open_folder(root, prefix);
        if (next < 0 && errno == ENOENT && make_folder(folder, prefix + start) == 0)
            next = root_open_folder(root, prefix);
        free(prefix);
        folder = fd_close_after(folder, next);
    }
    return folder;
}

/* Returns the folder in which the file is or will be, even at the end of a broken link. */
static int follow_links(const struct root *root, const char *path, struct split_path *split)
{
    if (split_at_last_name(split, "", path) < 0)
        return -1;
    for (int links = 0; links <= ROOT_LINKS_MAX; links++) {
        int folder = open_or_make_folder(root, split->folder);
        char target[PATH_MAX] = "";
        if (folder < 0 || readlinkat(folder, split->name, target, sizeof(target) - 1) < 0)
            return folder;
        close(folder);
        if (split_at_last_name(split, target[0] == '/' ? "" : split->folder, target) < 0)
            return -1;
    }
    return fail_with(ELOOP);
}

/* `old` is -1 for a new file. */
static int fill_draft(int draft, int old, FILE *content, struct attributes wanted)
{
    struct stat status;
    if ((old >= 0 && require_regular_file(old, &status) < 0) || stream_copy(content, draft) < 0)
        return -1;
    return draft_finish(draft, old, wanted, false);
}

static void drop_draft(int folder)
{
    if (unlinkat(folder, DRAFT_NAME, 0) < 0 && errno == EISDIR)
        unlinkat(folder, DRAFT_NAME, AT_REMOVEDIR);
}

/* Where the file system allows, the draft has no name until it is complete. */
static int open_draft(int folder, bool *nameless)
{
    drop_draft(folder);
    int draft = openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    *nameless = draft >= 0;
    return *nameless ? draft
                     : openat(folder, DRAFT_NAME, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
}

/* Returns 1 if the folder takes no new file, or the old one is a mount point. */
static int rename_over(int folder, const char *name, int old, FILE *content,
                       struct attributes wanted)
{
    bool nameless;
    int draft = open_draft(folder, &nameless);
    if (draft < 0)
        return old >= 0 && (errno == EROFS || errno == EACCES || errno == EPERM) ? 1 : -1;
    int rc = fill_draft(draft, old, content, wanted);
    if (rc == 0 && nameless)
        rc = linkat(AT_FDCWD, descriptor_path(draft).text, folder, DRAFT_NAME, AT_SYMLINK_FOLLOW);
    if (fd_close_after(draft, rc) == 0 && renameat(folder, DRAFT_NAME, folder, name) == 0)
        return fsync(folder);

    int cause = errno;
    unlinkat(folder, DRAFT_NAME, 0);
    return cause == EBUSY && old >= 0 ? 1 : fail_with(cause);
}

static int replace_in(int folder, const char *name, FILE *content, struct attributes wanted)
{
    int old = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (old < 0 && errno != ENOENT)
        return -1;
    int rc = rename_over(folder, name, old, content, wanted);
    return old < 0 ? rc : fd_close_after(old, rc);
}

int replace_content(const struct root *root, const char *path, FILE *content,
                    struct attributes wanted)
{
    struct split_path split;
    int folder = follow_links(root, path, &split);
    return folder < 0 ? -1
                      : fd_close_after(folder, replace_in(folder, split.name, content, wanted));
}

int replace_in_place(const struct root *root, const char *path, FILE *content,
                     struct attributes wanted)
{
    int old = root_find(root, path, true);
    return old < 0 ? -1 : fd_close_after(old, overwrite_in_place(old, content, wanted));
}

int replace_attributes(const struct root *root, const char *path, struct attributes wanted)
{
    int found = root_find(root, path, true);
    return found < 0 ? -1 : fd_close_after(found, attributes_set(found, wanted));
}

int replace_with_nothing(const struct root *root, const char *path)
{
    struct split_path split;
    if (split_at_last_name(&split, "", path) < 0)
        return -1;
    int folder = root_open_folder(root, split.folder);
    if (folder < 0)
        return errno_is_missing() ? 0 : -1;
    int rc = unlinkat(folder, split.name, 0);
    if (rc < 0 && errno == EISDIR)
        rc = unlinkat(folder, split.name, AT_REMOVEDIR);
    return fd_close_after(folder, rc < 0 && errno != ENOENT ? -1 : fsync(folder));
}

/* Open the folder of a path, and make it if need be. No draft is left in it. */
static int prepare_folder(const struct root *root, const char *path, struct split_path *split)
{
    int folder =
        split_at_last_name(split, "", path) < 0 ? -1 : open_or_make_folder(root, split->folder);
    if (folder >= 0)
        drop_draft(folder);
    return folder;
}

/* Rename the draft into place if `rc` says that it is complete, and close the folder. */
static int install_draft(int folder, const char *name, int rc)
{
    if (rc == 0 && renameat(folder, DRAFT_NAME, folder, name) == 0)
        return fd_close_after(folder, fsync(folder));
    int cause = errno;
    drop_draft(folder);
    close(folder);
    return fail_with(cause);
}

int replace_with_file(const struct root *root, const char *path, FILE *content,
                      struct attributes wanted)
{
    struct split_path split;
    struct stat old;
    int folder = prepare_folder(root, path, &split);
    if (folder < 0)
        return -1;
    bool is_file =
        fstatat(folder, split.name, &old, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(old.st_mode);
    return fd_close_after(folder, is_file ? replace_in(folder, split.name, content, wanted)
                                          : rename_over(folder, split.name, -1, content, wanted));
}

int replace_with_hard_link(const struct root *root, const char *path, int source,
                           struct attributes wanted)
{
    struct split_path split;
    int folder = prepare_folder(root, path, &split);
    if (folder < 0)
        return -1;
    int rc = linkat(AT_FDCWD, descriptor_path(source).text, folder, DRAFT_NAME, AT_SYMLINK_FOLLOW);
    return install_draft(folder, split.name, rc < 0 ? -1 : draft_finish(source, -1, wanted, false));
}

int replace_with_link(const struct root *root, const char *path, const char *target,
                      struct attributes wanted)
{
    struct split_path split;
    int folder = prepare_folder(root, path, &split);
    if (folder < 0)
        return -1;
    return install_draft(folder, split.name, draft_make_link(folder, DRAFT_NAME, target, wanted));
}

int replace_with_node(const struct root *root, const char *path, mode_t type, dev_t device,
                      struct attributes wanted)
{
    struct split_path split;
    int folder = prepare_folder(root, path, &split);
    if (folder < 0)
        return -1;
    int rc = S_ISDIR(type) ? mkdirat(folder, DRAFT_NAME, S_IRWXU)
                           : mknodat(folder, DRAFT_NAME, type, device);
    int node = rc < 0 ? -1 : draft_open_node(folder, DRAFT_NAME, type);
    rc = node < 0 ? -1 : fd_close_after(node, attributes_set(node, wanted));
    return install_draft(folder, split.name, rc);
}

int replace_folder_with_nothing(const struct root *root, const char *path)
{
    const char *name;
    int parent = root_open_parent(root, path, &name);
    if (parent < 0)
        return -1;
    return fd_close_after(parent, unlinkat(parent, name, AT_REMOVEDIR) < 0 ? -1 : fsync(parent));
}

void replace_drop_draft(const struct root *root, const char *path)
{
    const char *name;
    int folder = root_open_parent(root, path, &name);
    if (folder >= 0) {
        drop_draft(folder);
        close(folder);
    }
}
