/* Reads what is inside the signed members. One hash covers them all with nothing to mark where each
 * ends, so each must be one whole tar and no more: else bytes could be moved from one to the
 * next. */
#include "patchfile/payload.h"

#include <archive.h>
#include <archive_entry.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "patchfile/members.h"
#include "patchfile/metadata.h"
#include "patchfile/outer.h"
#include "patchfile/patch_file.h"
#include "patchfile/signature.h"

#define TAR_BLOCK_BYTES 512
#define TAR_END_BYTES (2 * TAR_BLOCK_BYTES)

/* The path with empty and "." parts dropped, to be freed; NULL if it could leave the root. */
static char *tidy_path(const char *raw, struct error *err)
{
    struct buf path = {0};
    bool leaves = raw[0] == '/' || strlen(raw) >= PATH_MAX;
    for (const char *part = raw; *part && !leaves; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        leaves = length == 2 && text_starts_with(part, "..");
        if (length != 1 || part[0] != '.')
            buf_printf(&path, "%s%.*s", path.length ? "/" : "", (int)length, part);
        part += length;
    }
    if (!leaves)
        return buf_take(&path);
    buf_fini(&path);
    error_invalid(err, "the path %.200s leaves the root", raw);
    return NULL;
}

/* ".." may only lead the target: after a name, which may be a link itself, it could go anywhere. */
int payload_check_link(const char *path, const char *target, struct error *err)
{
    int depth = text_starts_with(path, "files/") ? -1 : 0;
    for (const char *c = path; *c; c++)
        depth += *c == '/';
    const char *rest = target;
    for (; text_starts_with(rest, "../") || strcmp(rest, "..") == 0; depth--)
        rest += 2 + strspn(rest + 2, "/");
    char *tidy = depth >= 0 && *target ? tidy_path(rest, err) : NULL;
    free(tidy);
    return tidy ? 0
                : error_invalid(err,
                                "the link %.200s leaves the root, to %.200s; make it a relative "
                                "link that stays inside",
                                path, target);
}

struct payload_walk {
    patch_visitor *visit; /* Or NULL. */
    void *context;
    json_t *seen; /* Each path of a Muster payload, and whether it is a folder. */
    bool may_be_empty;
    size_t entries;
    int64_t bytes_left;
};

static bool is_under(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (!path[length] || path[length] == '/');
}

static bool is_script(const char *path)
{
    return strcmp(path, "post-install") == 0 || strcmp(path, "post-remove") == 0;
}

/* No path may come twice, or lie beneath a file or a link. */
static int check_place(struct payload_walk *walk, const struct patch_entry *entry,
                       struct error *err)
{
    const char *path = entry->path;
    bool folder = entry->type == PATCH_FOLDER;
    json_t *before = json_object_get(walk->seen, path);
    if (!text_is_utf8(path, strlen(path)))
        return error_invalid(err, "the path %.200s is not UTF-8", path);
    if (before && !(folder && json_is_true(before)))
        return error_invalid(err, "the path %.200s comes twice", path);
    json_put_flag(walk->seen, path, folder);
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        size_t length = (size_t)(slash - path);
        if (json_is_false(json_object_getn(walk->seen, path, length)))
            return error_invalid(
                err, "the path %.200s goes through a link, so it may leave the root", path);
        json_object_setn_new(walk->seen, path, length, json_true());
    }
    bool fits = is_script(path)          ? entry->type == PATCH_FILE
                : !strchr(path, '/')     ? folder
                : is_under(path, "debs") ? entry->type == PATCH_FILE && !strchr(path + 5, '/')
                                         : true;
    return fits ? 0 : error_invalid(err, "%.200s is the wrong kind of file for its place", path);
}

static int take_entry(struct payload_walk *walk, struct archive *tar, struct archive_entry *header,
                      const char *path, struct error *err)
{
    mode_t type = archive_entry_filetype(header);
    struct patch_entry entry = {.path = path,
                                .type = type == AE_IFDIR   ? PATCH_FOLDER
                                        : type == AE_IFLNK ? PATCH_LINK
                                                           : PATCH_FILE,
                                .mode = archive_entry_perm(header),
                                .size = archive_entry_size(header),
                                .target = archive_entry_symlink(header),
                                .source = tar};
    if (entry.size < 0 || entry.size > walk->bytes_left)
        return error_invalid(err, "%.200s is too large; it looks like a decompression bomb", path);
    walk->bytes_left -= entry.size;
    if (type == AE_IFLNK && payload_check_link(path, entry.target ? entry.target : "", err) < 0)
        return -1;
    if (!is_under(path, "files") && !is_under(path, "debs") && !is_script(path))
        return 0;
    if (archive_entry_hardlink(header) || (entry.type == PATCH_FILE && type != AE_IFREG))
        return error_invalid(err, "%.200s is a hard link or a device, which a patch cannot hold",
                             path);
    if (check_place(walk, &entry, err) < 0)
        return -1;
    return walk->visit ? walk->visit(walk->context, &entry, err) : 0;
}

/* Returns 1 with the next header, 0 at a proper end, or -1. */
static int next_header(struct archive *tar, const char *member, struct archive_entry **header,
                       struct error *err)
{
    if (archive_file_count(tar) > 0 && archive_read_data_skip(tar) < ARCHIVE_WARN)
        return refuse_archive(tar, member, err);
    int64_t before = archive_filter_bytes(tar, 0);
    int rc = archive_read_next_header(tar, header);
    if (rc == ARCHIVE_EOF && archive_filter_bytes(tar, 0) - before >= TAR_END_BYTES)
        return 0;
    if (rc == ARCHIVE_EOF || rc < ARCHIVE_WARN || !archive_entry_pathname(*header))
        return refuse_archive(tar, member, err);
    return 1;
}

/* The 22.12 builder starts its tar with the folder that it packs, under the name "/". */
static bool is_top_folder(struct archive_entry *header)
{
    return strcmp(archive_entry_pathname(header), "/") == 0 &&
           archive_entry_filetype(header) == AE_IFDIR && archive_entry_size(header) == 0 &&
           !archive_entry_hardlink(header);
}

static int walk_tar(struct payload_walk *walk, struct archive *tar, struct error *err)
{
    struct archive_entry *header = NULL;
    int rc;
    while ((rc = next_header(tar, SOFTWARE_MEMBER, &header, err)) > 0) {
        if (++walk->entries > PATCH_ENTRIES_MAX)
            return error_invalid(err, SOFTWARE_MEMBER " has more than %s",
                                 count_of(PATCH_ENTRIES_MAX, "file").text);
        if (is_top_folder(header))
            continue;
        char *path = tidy_path(archive_entry_pathname(header), err);
        rc = path ? take_entry(walk, tar, header, path, err) : -1;
        free(path);
        if (rc < 0)
            return -1;
    }
    return rc;
}

/* *has_muster_payload may be NULL. */
static int walk_software(int fd, struct payload_walk walk, bool *has_muster_payload,
                         struct error *err)
{
    struct outer *outer = outer_open(fd, err);
    struct archive *tar = NULL;
    if (outer && outer_seek(outer, SOFTWARE_MEMBER, err) == 0) {
        walk.bytes_left = outer->unpacked_bytes_max;
        tar = outer_descend(outer, SOFTWARE_MEMBER, err);
    }
    walk.seen = json_object();
    int rc = tar ? walk_tar(&walk, tar, err) : -1;
    if (rc == 0)
        rc = outer_check_rest(outer, tar, SOFTWARE_MEMBER, err);
    if (rc == 0 && walk.entries == 0 && !walk.may_be_empty)
        rc = error_invalid(err, SOFTWARE_MEMBER " is empty");
    if (has_muster_payload)
        *has_muster_payload = json_object_size(walk.seen) > 0;
    json_decref(walk.seen);
    archive_read_free(tar);
    outer_close(outer);
    return rc;
}

int patch_file_walk(int fd, patch_visitor *visit, void *context, struct error *err)
{
    return walk_software(fd, (struct payload_walk){.visit = visit, .context = context}, NULL, err);
}

ssize_t patch_entry_read(const struct patch_entry *entry, void *out, size_t size, struct error *err)
{
    ssize_t got = archive_read_data(entry->source, out, size);
    return got < 0 ? refuse_archive(entry->source, SOFTWARE_MEMBER, err) : got;
}

static int load_metadata_member(int fd, struct buf *bytes, struct error *err)
{
    struct outer *outer = outer_open(fd, err);
    ssize_t got = outer && outer_seek(outer, METADATA_MEMBER, err) == 0 ? 1 : -1;
    while (got > 0 && (got = outer_read(outer, err)) > 0) {
        if (bytes->length + (size_t)got > PATCH_METADATA_BYTES_MAX)
            got = error_invalid(err, METADATA_MEMBER " is too large: the limit is %s",
                                count_of(PATCH_METADATA_BYTES_MAX, "byte").text);
        else
            buf_add(bytes, outer->chunk, (size_t)got);
    }
    outer_close(outer);
    return got < 0 ? -1 : 0;
}

static int find_xml(struct archive *tar, const struct buf *bytes, struct buf *xml,
                    struct error *err)
{
    struct archive_entry *header = NULL;
    int rc;
    while ((rc = next_header(tar, METADATA_MEMBER, &header, err)) > 0) {
        const char *name = archive_entry_pathname(header);
        if (strcmp(name, METADATA_FILE) != 0 && strcmp(name, "./" METADATA_FILE) != 0)
            continue;
        char chunk[4096];
        buf_truncate(xml, 0);
        for (ssize_t got; xml->length <= bytes->length &&
                          (got = archive_read_data(tar, chunk, sizeof(chunk))) > 0;)
            buf_add(xml, chunk, (size_t)got);
    }
    for (size_t at = (size_t)archive_filter_bytes(tar, 0); rc == 0 && at < bytes->length; at++) {
        if (bytes->data[at])
            return error_invalid(err, METADATA_MEMBER " has data after its end");
    }
    return rc < 0 || xml->data ? rc : error_invalid(err, "the patch has no " METADATA_FILE);
}

static json_t *read_metadata(int fd, struct error *err)
{
    struct buf bytes = {0}, xml = {0};
    struct archive *tar = archive_read_new();
    archive_read_support_format_tar(tar);
    int rc = load_metadata_member(fd, &bytes, err);
    if (rc == 0 && archive_read_open_memory(tar, buf_text(&bytes), bytes.length) != ARCHIVE_OK)
        rc = refuse_archive(tar, METADATA_MEMBER, err);
    if (rc == 0)
        rc = find_xml(tar, &bytes, &xml, err);
    json_t *item = rc == 0 ? metadata_parse(buf_text(&xml), xml.length, err) : NULL;
    archive_read_free(tar);
    buf_fini(&bytes);
    buf_fini(&xml);
    return item;
}

/* A USM patch may bring scripts alone. No other may have an empty software.tar: anyone could make
 * one from the padding of a signed metadata.tar, and pass the true one off as a later member. */
static bool has_scripts_only(json_t *item)
{
    json_t *packages = json_object_get(item, "packages");
    return packages && json_array_size(packages) == 0 && !json_object_get(item, "metapackages") &&
           !json_get_text(item, "payload");
}

static const char *payload_of(json_t *item, bool has_muster_payload)
{
    const char *declared = json_get_text(item, "payload");
    bool lists_packages =
        json_object_get(item, "packages") || json_object_get(item, "metapackages");
    if (declared ? text_equal(declared, "muster") : has_muster_payload)
        return "muster";
    return lists_packages ? "usm" : declared ? "ostree" : "none";
}

json_t *patch_file_check(int fd, const struct patch_keys *keys, struct error *err)
{
    struct digest content;
    bool has_muster_payload = false;
    json_t *item = signatures_verify(fd, keys, &content, err) == 0 ? read_metadata(fd, err) : NULL;
    struct payload_walk walk = {.may_be_empty = has_scripts_only(item)};
    if (!item || walk_software(fd, walk, &has_muster_payload, err) < 0) {
        json_decref(item);
        return NULL;
    }
    json_put_text(item, "content", content.hex);
    json_put_text(item, "payload", payload_of(item, has_muster_payload));
    return item;
}
