#include "probes/file/fix.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "base/digest.h"
#include "probes/file/accounts.h"
#include "probes/fs/transaction.h"

static int read_attributes(const struct root *root, json_t *input, struct attributes *wanted,
                           struct error *err)
{
    const char *mode = json_get_text(input, "mode"), *owner = json_get_text(input, "owner");
    *wanted = ATTRIBUTES_KEPT;
    if (mode)
        wanted->mode = (mode_t)strtoul(mode, NULL, 8) & ALLPERMS;
    return owner ? accounts_find_owner(root, owner, wanted, err) : 0;
}

/* Open the new content. The stream may read from `bytes`, so close it before freeing that. */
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

static int write_content(const struct fix_context *context, struct transaction *transaction,
                         const char *path, json_t *input, struct attributes wanted,
                         struct error *err)
{
    struct buf bytes = {0};
    FILE *content = open_content(context, input, &bytes, err);
    int rc = -1;
    if (content) {
        rc = transaction_write(transaction, path, content, wanted, err);
        if (rc < 0 && err->errnum == ENOTSUP)
            error_set(err, "%.400s is not a regular file; remove it first", path);
        fclose(content);
    }
    buf_fini(&bytes);
    return rc;
}

static int set_attributes(struct transaction *transaction, const char *path,
                          struct attributes wanted, struct error *err)
{
    int rc = transaction_set_attributes(transaction, path, wanted, err);
    if (rc < 0 && errnum_is_missing(err->errnum))
        error_set(err, "%.400s is missing; give the check a content or a source", path);
    return rc;
}

static int remove_file(struct transaction *transaction, const char *path, struct error *err)
{
    int rc = transaction_remove(transaction, path, err);
    if (rc < 0 && err->errnum == EBUSY)
        error_set(err, "%.400s is a mount point; unmount it first", path);
    return rc;
}

static int write_link(struct transaction *transaction, const char *path, const char *target,
                      struct error *err)
{
    int rc = transaction_write_link(transaction, path, target, err);
    if (rc < 0 && err->errnum == ENOTEMPTY)
        error_set(err, "%.400s is a folder that is not empty; move it away first", path);
    else if (rc < 0 && err->errnum == EBUSY)
        error_set(err, "%.400s is a mount point; unmount it first", path);
    return rc;
}

static int change_file(const struct fix_context *context, struct transaction *transaction,
                       const char *path, json_t *input, struct error *err)
{
    if (json_get_flag(input, "absent"))
        return remove_file(transaction, path, err);
    if (json_get_text(input, "link"))
        return write_link(transaction, path, json_get_text(input, "link"), err);
    struct attributes wanted;
    if (read_attributes(&context->host.root, input, &wanted, err) < 0)
        return -1;
    if (json_get_text(input, "sha256"))
        return write_content(context, transaction, path, input, wanted, err);
    return set_attributes(transaction, path, wanted, err);
}

int file_fix(struct fix_context *context, json_t *input, struct error *err)
{
    const char *path = json_get_text(input, "path");
    if (!path)
        return error_invalid(err, "the request names no path");
    struct transaction *transaction = transaction_new_direct(&context->host.root, &context->saving);
    return transaction_end(transaction, change_file(context, transaction, path, input, err), err);
}
