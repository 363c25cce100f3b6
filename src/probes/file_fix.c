#include "probes/file_fix.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "base/digest.h"
#include "probes/replace.h"

/* These two return -1 for a name that the host does not know. */
static int64_t find_user(const struct root *root, const char *name)
{
    FILE *table = root_accounts(root, "/etc/passwd");
    const struct passwd *user = table ? fgetpwent(table) : getpwnam(name);
    while (table && user && !text_equal(user->pw_name, name))
        user = fgetpwent(table);
    if (table)
        fclose(table);
    return user ? (int64_t)user->pw_uid : -1;
}

static int64_t find_group(const struct root *root, const char *name)
{
    FILE *table = root_accounts(root, "/etc/group");
    const struct group *group = table ? fgetgrent(table) : getgrnam(name);
    while (table && group && !text_equal(group->gr_name, name))
        group = fgetgrent(table);
    if (table)
        fclose(table);
    return group ? (int64_t)group->gr_gid : -1;
}

static int read_account(const struct root *root, const char *name, bool is_group, id_t *id,
                        struct error *err)
{
    struct error not_a_number;
    int64_t number = -1;
    if (text_to_count(name, 0, UINT32_MAX, &number, &not_a_number) < 0)
        number = is_group ? find_group(root, name) : find_user(root, name);
    if (number < 0)
        return error_set(err, "this host has no %s \"%.64s\"; create it first, or give a number",
                         is_group ? "group" : "user", name);
    *id = (id_t)number;
    return 0;
}

static int read_attributes(const struct root *root, json_t *input, struct attributes *wanted,
                           struct error *err)
{
    const char *mode = json_get_text(input, "mode"), *owner = json_get_text(input, "owner");
    *wanted = ATTRIBUTES_KEPT;
    if (mode)
        wanted->mode = (mode_t)strtoul(mode, NULL, 8) & ALLPERMS;
    if (!owner)
        return 0;

    size_t user_length = strcspn(owner, ":");
    char *user = xstrndup(owner, user_length);
    int rc = read_account(root, user, false, &wanted->uid, err);
    free(user);
    if (rc == 0 && owner[user_length])
        rc = read_account(root, owner + user_length + 1, true, &wanted->gid, err);
    return rc;
}

/* The stream may read from `bytes`. */
static FILE *open_content(const struct fix_context *context, json_t *input, struct buf *bytes,
                          struct error *err)
{
    const char *encoded = json_get_text(input, "content_base64");
    const char *sha256 = json_get_text(input, "sha256");
    FILE *content = NULL;
    if (encoded) {
        if (base64_decode(encoded, bytes, err) < 0)
            return NULL;
        content = fmemopen((char *)buf_text(bytes), bytes->length, "r");
    } else if (digest_is_valid(sha256)) {
        char *path = xasprintf("%s/%s", context->files, sha256);
        content = fopen(path, "rbe");
        free(path);
    } else {
        errno = EINVAL;
    }
    if (!content)
        error_from_errno(err, errno, "cannot read the new content");
    return content;
}

static int write_content(const struct fix_context *context, const char *path, json_t *input,
                         struct attributes wanted, struct error *err)
{
    struct buf bytes = {0};
    FILE *content = open_content(context, input, &bytes, err);
    int rc = content ? 0 : -1;
    if (content && replace_content(&context->host.root, path, content, wanted) < 0)
        rc = errno == ENOTSUP
                 ? error_set(err, "%.400s is not a regular file; remove it first", path)
                 : error_from_errno(err, errno, "cannot write %.400s", path);
    if (content)
        fclose(content);
    buf_fini(&bytes);
    return rc;
}

int file_fix(struct fix_context *context, json_t *input, struct error *err)
{
    const struct root *root = &context->host.root;
    const char *path = json_get_text(input, "path");
    if (!path)
        return error_invalid(err, "the request names no path");
    if (json_get_flag(input, "absent"))
        return replace_with_nothing(root, path) < 0
                   ? error_from_errno(err, errno, "cannot remove %.400s", path)
                   : 0;

    struct attributes wanted;
    if (read_attributes(root, input, &wanted, err) < 0)
        return -1;
    if (json_get_text(input, "sha256"))
        return write_content(context, path, input, wanted, err);
    if (replace_attributes(root, path, wanted) == 0)
        return 0;
    if (errno_is_missing())
        return error_set(err, "%.400s is missing; give the check a content or a source", path);
    return error_from_errno(err, errno, "cannot set the mode or owner of %.400s", path);
}
