#include "patchfile/outer.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/duration.h"
#include "patchfile/patch_file.h"

/* Each activation script of a USM patch is a member. The bound stops an archive of endless empty
 * members, which is refused. */
#define MEMBERS_MAX 512

int refuse_archive(struct archive *archive, const char *what, struct error *err)
{
    const char *why = archive_error_string(archive);
    return error_invalid(err, "%s is truncated or damaged: %s", what, why ? why : "it ends early");
}

static int measure(int fd, int64_t *unpacked_bytes_max, struct error *err)
{
    struct stat status;
    unsigned char magic[2] = {0};
    if (fstat(fd, &status) < 0 || pread(fd, magic, sizeof(magic), 0) < 0 ||
        lseek(fd, 0, SEEK_SET) < 0)
        return error_set(err, "cannot read the patch");
    if (status.st_size > PATCH_BYTES_MAX)
        return error_invalid(err, "the patch is too large: the limit is %s",
                             count_of(PATCH_BYTES_MAX, "byte").text);
    if (magic[0] != 0x1f || magic[1] != 0x8b)
        return error_invalid(err,
                             "this is not a patch, which is a tar archive compressed with gzip");
    int64_t by_ratio = min_ms(status.st_size * PATCH_UNPACKED_RATIO_MAX, PATCH_UNPACKED_BYTES_MAX);
    *unpacked_bytes_max = max_ms(by_ratio, PATCH_UNPACKED_BYTES_ALLOWED);
    return 0;
}

struct outer *outer_open(int fd, struct error *err)
{
    int64_t unpacked_bytes_max = 0;
    if (measure(fd, &unpacked_bytes_max, err) < 0)
        return NULL;
    struct outer *outer = NEW(struct outer);
    outer->unpacked_bytes_max = unpacked_bytes_max;
    outer->archive = archive_read_new();
    /* The gzip filter is appended, not detected, so that gzip inside gzip is not unpacked again. */
    if (archive_read_support_format_tar(outer->archive) != ARCHIVE_OK ||
        archive_read_append_filter(outer->archive, ARCHIVE_FILTER_GZIP) != ARCHIVE_OK ||
        archive_read_open_fd(outer->archive, fd, CHUNK_BYTES) != ARCHIVE_OK) {
        refuse_archive(outer->archive, "the patch", err);
        outer_close(outer);
        return NULL;
    }
    return outer;
}

void outer_close(struct outer *outer)
{
    if (outer)
        archive_read_free(outer->archive);
    free(outer);
}

int outer_next(struct outer *outer, const char **name, struct error *err)
{
    for (struct archive_entry *entry;;) {
        int rc = archive_read_next_header(outer->archive, &entry);
        if (rc == ARCHIVE_EOF)
            return 0;
        if (rc < ARCHIVE_WARN || !archive_entry_pathname(entry))
            return refuse_archive(outer->archive, "the patch", err);
        if (++outer->members > MEMBERS_MAX)
            return error_invalid(err, "the patch has more than %d members", MEMBERS_MAX);
        /* A member counts by the size that it declares, so that a bomb is refused before it is
         * unpacked. */
        int64_t size = archive_entry_size(entry);
        if (size < 0 || size > outer->unpacked_bytes_max - outer->unpacked_bytes)
            return error_invalid(err,
                                 "the patch is too large when unpacked, over %s; it looks like a "
                                 "decompression bomb",
                                 count_of((uint64_t)outer->unpacked_bytes_max, "byte").text);
        outer->unpacked_bytes += size;

        *name = archive_entry_pathname(entry);
        *name += text_starts_with(*name, "./") ? 2 : 0;
        if (archive_entry_filetype(entry) == AE_IFREG && !archive_entry_hardlink(entry))
            return 1;
        if (archive_entry_filetype(entry) != AE_IFDIR)
            return error_invalid(err, "the member %s is a link or a device, not a file", *name);
    }
}

int outer_seek(struct outer *outer, const char *member, struct error *err)
{
    const char *name = "";
    int rc;
    while ((rc = outer_next(outer, &name, err)) > 0) {
        if (strcmp(name, member) == 0)
            return 0;
    }
    return rc < 0 ? -1 : error_invalid(err, "the patch has no %s", member);
}

ssize_t outer_read(struct outer *outer, struct error *err)
{
    ssize_t got = archive_read_data(outer->archive, outer->chunk, sizeof(outer->chunk));
    return got < 0 ? refuse_archive(outer->archive, "the patch", err) : got;
}

static ssize_t read_for_inner(struct outer *outer, struct error *err)
{
    ssize_t got = outer_read(outer, err), data = got;
    while (data > 0 && !outer->chunk[data - 1])
        data--;
    if (data > 0)
        outer->fed_data_bytes = outer->fed_bytes + data;
    outer->fed_bytes += got > 0 ? got : 0;
    return got;
}

static la_ssize_t feed(struct archive *inner, void *context, const void **data)
{
    struct error err;
    struct outer *outer = context;
    ssize_t got = read_for_inner(outer, &err);
    if (got < 0)
        archive_set_error(inner, -1, "%s", err.text);
    *data = outer->chunk;
    return got;
}

struct archive *outer_descend(struct outer *outer, const char *member, struct error *err)
{
    struct archive *inner = archive_read_new();
    if (archive_read_support_format_tar(inner) == ARCHIVE_OK &&
        archive_read_open(inner, outer, NULL, feed, NULL) == ARCHIVE_OK)
        return inner;
    refuse_archive(inner, member, err);
    archive_read_free(inner);
    return NULL;
}

int outer_check_rest(struct outer *outer, struct archive *inner, const char *member,
                     struct error *err)
{
    ssize_t got;
    do
        got = read_for_inner(outer, err);
    while (got > 0);
    if (got == 0 && outer->fed_data_bytes > archive_filter_bytes(inner, 0))
        return error_invalid(err, "%s has data after its end", member);
    return got < 0 ? -1 : 0;
}
