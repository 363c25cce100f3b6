#include "probes/fs/attributes.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/base64.h"
#include "probes/fs/root.h"
#include "sys/file.h"

#define ACL_NAME "system.posix_acl_access"
#define DEFAULT_ACL_NAME "system.posix_acl_default"

struct attributes attributes_complete(struct attributes wanted, const struct stat *old)
{
    return (struct attributes){
        .mode = wanted.mode == ATTRIBUTES_KEPT.mode ? old->st_mode & ALLPERMS : wanted.mode,
        .uid = wanted.uid == ATTRIBUTES_KEPT.uid ? old->st_uid : wanted.uid,
        .gid = wanted.gid == ATTRIBUTES_KEPT.gid ? old->st_gid : wanted.gid,
        .extended = wanted.extended,
    };
}

int attributes_set(int found, struct attributes wanted)
{
    struct stat old;
    if (fstat(found, &old) < 0)
        return -1;
    wanted = attributes_complete(wanted, &old);

    /* While the owner changes, allow only what both modes do. */
    struct phrase path = descriptor_path(found);
    bool changes_hands = wanted.uid != old.st_uid || wanted.gid != old.st_gid;
    if (changes_hands && chmod(path.text, wanted.mode & old.st_mode) < 0)
        return -1;
    if (changes_hands && chown(path.text, wanted.uid, wanted.gid) < 0) {
        int cause = errno;
        chmod(path.text, old.st_mode & ALLPERMS);
        errno = cause;
        return -1;
    }
    if (wanted.extended && attributes_write_extended(found, wanted.extended) < 0)
        return -1;
    bool changes_mode = wanted.extended || wanted.mode != (old.st_mode & ALLPERMS);
    if ((changes_hands || changes_mode) && chmod(path.text, wanted.mode) < 0)
        return -1;

    /* Opening anything but a file or a folder may block, or activate a device. */
    bool can_sync = S_ISREG(old.st_mode) || S_ISDIR(old.st_mode);
    int fd = can_sync ? open(path.text, O_RDONLY | O_CLOEXEC) : -1;
    return fd < 0 ? 0 : fd_close_after(fd, fsync(fd));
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
        if (le16toh(entry.e_tag) == ACL_USER_OBJ)
            entry.e_perm = htole16(ACL_READ | ACL_WRITE);
        memcpy(acl + at, &entry, sizeof(entry));
    }
}

int attributes_copy_extended(int old, int draft)
{
    /* These two attributes vouch for the old content, so they are not copied. */
    static const char *const outdated[] = {"security.ima", "security.evm", NULL};
    char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    struct phrase from = descriptor_path(old);
    ssize_t listed = listxattr(from.text, names, sizeof(names));
    if (listed < 0)
        return errno == ENOTSUP ? 0 : -1;

    fremovexattr(draft, ACL_NAME); /* The draft may have inherited an ACL from its folder. */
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

static int read_one_extended(const char *path, const char *name, json_t *extended)
{
    char value[XATTR_SIZE_MAX];
    ssize_t length = getxattr(path, name, value, sizeof(value));
    if (length < 0)
        return errno == ENODATA ? 0 : -1;
    if (text_equal(name, ACL_NAME))
        close_acl(value, (size_t)length);
    char *text = base64_encode(value, (size_t)length);
    int rc = json_object_set_new(extended, name, json_string(text));
    free(text);
    errno = EILSEQ; /* A name that is not UTF-8. */
    return rc;
}

json_t *attributes_read_extended(int found)
{
    char names[XATTR_LIST_MAX];
    struct phrase path = descriptor_path(found);
    ssize_t listed = listxattr(path.text, names, sizeof(names));
    if (listed < 0)
        return errno == ENOTSUP ? json_object() : NULL;

    json_t *extended = json_object();
    for (const char *name = names; extended && name < names + listed; name += strlen(name) + 1) {
        /* The kernel works this one out from the rest, and from the inode's number. */
        if (!text_equal(name, "security.evm") && read_one_extended(path.text, name, extended) < 0)
            json_set_ref(&extended, NULL);
    }
    return extended;
}

static int write_one_extended(const char *path, const char *name, const json_t *encoded)
{
    struct buf value = {0};
    struct error ignored;
    errno = EINVAL;
    int rc =
        json_is_string(encoded) ? base64_decode(json_string_value(encoded), &value, &ignored) : -1;
    if (rc == 0)
        rc = setxattr(path, name, buf_text(&value), value.length, 0);
    buf_fini(&value);
    return rc;
}

int attributes_write_extended(int found, json_t *extended)
{
    struct phrase path = descriptor_path(found);
    json_t *present = attributes_read_extended(found), *value;
    const char *name;
    int rc = present ? 0 : -1;
    json_object_foreach(present, name, value) {
        bool is_acl = text_equal(name, ACL_NAME) || text_equal(name, DEFAULT_ACL_NAME);
        if (rc == 0 && is_acl && !json_object_get(extended, name))
            rc = removexattr(path.text, name);
    }
    json_object_foreach(extended, name, value) {
        if (rc == 0 && !json_equal(value, json_object_get(present, name)))
            rc = write_one_extended(path.text, name, value);
    }
    json_decref(present);
    return rc;
}
