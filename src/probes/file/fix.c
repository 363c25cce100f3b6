#include "probes/file/fix.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "base/digest.h"
#include "probes/file/accounts.h"
#include "probes/fs/replace.h"

static int read_attributes(const struct root *root, json_t *input, struct attributes *wanted,
                           struct error *err)
{
    const char *mode = json_get_text(input, "mode"), *owner = json_get_text(input, "owner");
    *wanted = ATTRIBUTES_KEPT;
    if (mode)
        wanted->mode = (mode_t)strtoul(mode, NULL, 8) & ALLPERMS;
    return owner ? accounts_find_owner(root, owner, wanted, err) : 0;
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

static int remove_file(const struct root *root, const char *path, struct error *err)
{
    if (replace_with_nothing(root, path) == 0)
        return 0;
    if (errno == EBUSY)
        return error_set(err, "%.400s is a mount point; unmount it first", path);
    return error_from_errno(err, errno, "cannot remove %.400s", path);
}

int file_fix(struct fix_context *context, json_t *input, struct error *err)
{
    const struct root *root = &context->host.root;
    const char *path = json_get_text(input, "path");
    if (!path)
        return error_invalid(err, "the request names no path");
    if (json_get_flag(input, "absent"))
        return remove_file(root, path, err);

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
