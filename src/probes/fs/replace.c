#include "probes/fs/replace.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "sys/file.h"

#define LINKS_MAX 40
#define NEW_FILE_MODE 0644
#define NEW_FOLDER_MODE 0755
#define ACL_NAME "system.posix_acl_access"

/* Fixes run one at a time, so one name will do, and the next fix here removes what a power cut
 * left. It starts with a dot so that programs which read a whole folder pass over it. */
#define DRAFT_NAME ".muster-draft"

/* A path, split at its last name. */
struct place {
    char folder[PATH_MAX];
    char name[PATH_MAX];
};

static int fail_with(int cause)
{
    errno = cause;
    return -1;
}

static int place_set(struct place *place, const char *folder, const char *rest)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof(path), "%s/%s", folder, rest) >= (int)sizeof(path))
        return fail_with(ENAMETOOLONG);
    memcpy(place->folder, path, sizeof(path));
    snprintf(place->name, sizeof(place->name), "%s", basename(path));
    const char *parent = dirname(place->folder);
    memmove(place->folder, parent, strlen(parent) + 1);
    return strchr(place->name, '/') ? fail_with(EISDIR) : 0;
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
static int follow_links(const struct root *root, const char *path, struct place *place)
{
    if (place_set(place, "", path) < 0)
        return -1;
    for (int links = 0; links <= LINKS_MAX; links++) {
        int folder = open_or_make_folder(root, place->folder);
        char target[PATH_MAX] = "";
        if (folder < 0 || readlinkat(folder, place->name, target, sizeof(target) - 1) < 0)
            return folder;
        close(folder);
        if (place_set(place, target[0] == '/' ? "" : place->folder, target) < 0)
            return -1;
    }
    return fail_with(ELOOP);
}

/* Setting an ACL also sets the mode, to the old file's. Leave that to the chmod which follows. */
static void close_acl(char *acl, size_t length)
{
    struct posix_acl_xattr_entry entry;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof(entry) <= length;
         at += sizeof(entry)) {
        memcpy(&entry, acl + at, sizeof(entry));
        if (le16toh(entry.e_tag) == ACL_MASK || le16toh(entry.e_tag) == ACL_OTHER)
            entry.e_perm = 0;
        memcpy(acl + at, &entry, sizeof(entry));
    }
}

int copy_extended_attributes(int old, int draft)
{
    /* These two vouch for the old content. */
    static const char *const outdated[] = {"security.ima", "security.evm", NULL};
    char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    struct phrase from = descriptor_path(old);
    ssize_t listed = listxattr(from.text, names, sizeof(names));
    if (listed < 0)
        return errno == ENOTSUP ? 0 : -1;

    fremovexattr(draft, ACL_NAME); /* If the folder gave it one. */
    for (const char *name = names; name < names + listed; name += strlen(name) + 1) {
        if (text_find(outdated, name) >= 0)
            continue;
        ssize_t length = getxattr(from.text, name, value, sizeof(value));
        if (length >= 0 && text_equal(name, ACL_NAME))
            close_acl(value, (size_t)length);
        if (length < 0 ||
            (fsetxattr(draft, name, value, (size_t)length, 0) < 0 && errno != ENOTSUP))
            return -1;
    }
    return 0;
}

static struct attributes complete(struct attributes wanted, const struct stat *old)
{
    return (struct attributes){
        .mode = wanted.mode == ATTRIBUTES_KEPT.mode ? old->st_mode & ALLPERMS : wanted.mode,
        .uid = wanted.uid == ATTRIBUTES_KEPT.uid ? old->st_uid : wanted.uid,
        .gid = wanted.gid == ATTRIBUTES_KEPT.gid ? old->st_gid : wanted.gid,
    };
}

int stream_copy(FILE *content, int draft)
{
    char chunk[65536];
    for (size_t got; (got = fread(chunk, 1, sizeof(chunk), content)) > 0;) {
        if (fd_write_all(draft, chunk, got) < 0)
            return -1;
    }
    return ferror(content) ? -1 : 0;
}

/* `old` is -1 for a new file. The order matters: a write or a chown clears setuid bits and
 * capabilities. */
static int fill_draft(int draft, int old, FILE *content, struct attributes wanted)
{
    struct stat status;
    if (fstat(old < 0 ? draft : old, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode))
        return fail_with(S_ISDIR(status.st_mode) ? EISDIR : ENOTSUP);
    if (old < 0)
        status.st_mode = NEW_FILE_MODE;
    wanted = complete(wanted, &status);

    if (stream_copy(content, draft) < 0 || fchown(draft, wanted.uid, wanted.gid) < 0 ||
        (old >= 0 && copy_extended_attributes(old, draft) < 0) || fchmod(draft, wanted.mode) < 0)
        return -1;
    return fsync(draft);
}

/* Where the file system allows, the draft has no name until it is complete. */
static int open_draft(int folder, bool *nameless)
{
    unlinkat(folder, DRAFT_NAME, 0);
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
    if (rc > 0)
        rc = overwrite_in_place(old, content, wanted);
    return old < 0 ? rc : fd_close_after(old, rc);
}

int replace_content(const struct root *root, const char *path, FILE *content,
                    struct attributes wanted)
{
    struct place place;
    int folder = follow_links(root, path, &place);
    return folder < 0 ? -1
                      : fd_close_after(folder, replace_in(folder, place.name, content, wanted));
}

static int set_attributes(int found, struct attributes wanted)
{
    struct stat old;
    if (fstat(found, &old) < 0)
        return -1;
    wanted = complete(wanted, &old);

    /* While the owner changes, allow only what both modes do. */
    struct phrase path = descriptor_path(found);
    bool changes_hands = wanted.uid != old.st_uid || wanted.gid != old.st_gid;
    if (changes_hands && chmod(path.text, wanted.mode & old.st_mode) < 0)
        return -1;
    if (changes_hands && chown(path.text, wanted.uid, wanted.gid) < 0) {
        int cause = errno;
        chmod(path.text, old.st_mode & ALLPERMS);
        return fail_with(cause);
    }
    bool changes_mode = wanted.mode != (old.st_mode & ALLPERMS);
    if ((changes_hands || changes_mode) && chmod(path.text, wanted.mode) < 0)
        return -1;

    /* Opening anything else may block, or stir a device. */
    bool can_sync = S_ISREG(old.st_mode) || S_ISDIR(old.st_mode);
    int fd = can_sync ? open(path.text, O_RDONLY | O_CLOEXEC) : -1;
    return fd < 0 ? 0 : fd_close_after(fd, fsync(fd));
}

/* Room is claimed first where the file system can, so that a full disk leaves the old content. */
static int overwrite(int fd, int old, FILE *content, struct attributes meanwhile)
{
    off_t length = fseeko(content, 0, SEEK_END) < 0 ? -1 : ftello(content);
    if (length < 0 || fseeko(content, 0, SEEK_SET) < 0)
        return -1;
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, length) < 0 && (errno == ENOSPC || errno == EDQUOT))
        return -1;
    if (set_attributes(old, meanwhile) < 0 || stream_copy(content, fd) < 0)
        return -1;
    return ftruncate(fd, length) < 0 ? -1 : fsync(fd);
}

int overwrite_in_place(int old, FILE *content, struct attributes wanted)
{
    struct stat status;
    if (fstat(old, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode))
        return fail_with(S_ISDIR(status.st_mode) ? EISDIR : ENOTSUP);

    /* While it may hold either content, allow only what both modes do. */
    wanted = complete(wanted, &status);
    struct attributes meanwhile = {wanted.mode & status.st_mode, wanted.uid, wanted.gid};
    int fd = open(descriptor_path(old).text, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || fd_close_after(fd, overwrite(fd, old, content, meanwhile)) < 0)
        return -1;
    return set_attributes(old, wanted);
}

int replace_attributes(const struct root *root, const char *path, struct attributes wanted)
{
    int found = root_find(root, path, true);
    return found < 0 ? -1 : fd_close_after(found, set_attributes(found, wanted));
}

int replace_with_nothing(const struct root *root, const char *path)
{
    struct place place;
    if (place_set(&place, "", path) < 0)
        return -1;
    int folder = root_open_folder(root, place.folder);
    if (folder < 0)
        return errno_is_missing() ? 0 : -1;
    int rc = unlinkat(folder, place.name, 0);
    if (rc < 0 && errno == EISDIR)
        rc = unlinkat(folder, place.name, AT_REMOVEDIR);
    return fd_close_after(folder, rc < 0 && errno != ENOENT ? -1 : fsync(folder));
}
