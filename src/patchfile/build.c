/* Building a patch. The same folder gives the same signed content: entries are sorted, and carry
 * no time and no owner. */
#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/schema.h"
#include "formats/yaml.h"
#include "patchfile/members.h"
#include "patchfile/metadata.h"
#include "patchfile/outer.h"
#include "patchfile/patch_file.h"
#include "patchfile/payload.h"
#include "patchfile/signature.h"

static const struct field fields[] = {
    {.name = "id", .flags = FIELD_REQUIRED},
    {.name = "summary", .flags = FIELD_REQUIRED},
    {.name = "sw_version"},
    {.name = "requires", .type = FIELD_LIST},
    {.name = "reboot_required", .type = FIELD_FLAG},
    {.name = "unremovable", .type = FIELD_FLAG},
    {.name = "status",
     .type = FIELD_WORD,
     .words = (const char *const[]){"DEV", "REL", "OBS", NULL}},
    {.name = "description"},
    {.name = "install_instructions"},
    {.name = "warnings"},
    {0},
};

static json_t *read_description(const char *folder, struct error *err)
{
    char *path = xasprintf("%s/patch.yaml", folder);
    struct yaml_file *file = yaml_file_load(path, err);
    json_t *item = file ? schema_read(yaml_file_root(file), fields, NULL, err) : NULL;
    if (item && name_check("patch", json_get_text(item, "id"), err) < 0) {
        error_within(err, "id");
        json_set_ref(&item, NULL);
    }
    if (file && !item)
        yaml_file_blame(file, err);
    if (item && !json_object_get(item, "status"))
        json_put_text(item, "status", "REL");
    if (file)
        yaml_file_free(file);
    free(path);
    return item;
}

static int refuse_write(struct archive *tar, struct error *err)
{
    return error_from_errno(err, archive_errno(tar) > 0 ? archive_errno(tar) : EIO,
                            "cannot write the patch");
}

static int put_header(struct archive *tar, const char *name, mode_t mode, int64_t size,
                      const char *target, struct error *err)
{
    struct archive_entry *header = archive_entry_new();
    archive_entry_set_pathname(header, name);
    archive_entry_set_mode(header, mode);
    archive_entry_set_size(header, size);
    archive_entry_set_symlink(header, target);
    int rc = archive_write_header(tar, header);
    archive_entry_free(header);
    return rc < ARCHIVE_WARN ? refuse_write(tar, err) : 0;
}

/* Add the whole of `fd` as a file, and to `sums` unless that is NULL. */
static int put_fd(struct archive *tar, const char *name, int fd, mode_t permissions,
                  struct sums *sums, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_from_errno(err, errno, "cannot read %s", name);
    if (put_header(tar, name, S_IFREG | permissions, status.st_size, NULL, err) < 0)
        return -1;
    char chunk[CHUNK_BYTES];
    for (off_t at = 0; at < status.st_size;) {
        ssize_t got = pread(fd, chunk, sizeof(chunk), at);
        if (got <= 0 || at + got > status.st_size)
            return error_set(err, "%s changed or failed while it was being read", name);
        if (archive_write_data(tar, chunk, (size_t)got) != got)
            return refuse_write(tar, err);
        if (sums)
            sums_add(sums, chunk, (size_t)got);
        at += got;
    }
    if (sums)
        sums_end_member(sums);
    return 0;
}

static int put_bytes(struct archive *tar, const char *name, const char *data, size_t length,
                     struct error *err)
{
    if (put_header(tar, name, S_IFREG | 0644, (int64_t)length, NULL, err) < 0)
        return -1;
    return archive_write_data(tar, data, length) == (ssize_t)length ? 0 : refuse_write(tar, err);
}

static int put_path(struct archive *tar, int folder_fd, const char *path, struct error *err);

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int put_children(struct archive *tar, int folder_fd, const char *path, struct error *err)
{
    struct dirent **children;
    int rc = 0, count = scandirat(folder_fd, path, &children, NULL, by_bytes);
    if (count < 0)
        return error_from_errno(err, errno, "cannot list %s", path);
    for (int i = 0; i < count; i++) {
        const char *name = children[i]->d_name;
        char *child = xasprintf("%s/%s", path, name);
        if (rc == 0 && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            rc = put_path(tar, folder_fd, child, err);
        free(child);
        free(children[i]);
    }
    free(children);
    return rc;
}

static int put_link(struct archive *tar, int folder_fd, const char *path, struct error *err)
{
    char target[PATH_MAX] = {0};
    if (readlinkat(folder_fd, path, target, sizeof(target) - 1) < 0)
        return error_from_errno(err, errno, "cannot read the link %s", path);
    if (payload_check_link(path, target, err) < 0)
        return -1;
    return put_header(tar, path, S_IFLNK | 0777, 0, target, err);
}

/* Links are kept as links under files/, and followed elsewhere. */
static int put_path(struct archive *tar, int folder_fd, const char *path, struct error *err)
{
    struct stat status;
    if (fstatat(folder_fd, path, &status,
                text_starts_with(path, "files/") ? AT_SYMLINK_NOFOLLOW : 0) < 0)
        return error_from_errno(err, errno, "cannot read %s", path);
    if (S_ISLNK(status.st_mode))
        return put_link(tar, folder_fd, path, err);
    if (S_ISDIR(status.st_mode))
        return put_header(tar, path, status.st_mode, 0, NULL, err) < 0
                   ? -1
                   : put_children(tar, folder_fd, path, err);
    if (!S_ISREG(status.st_mode))
        return error_invalid(err, "%s is not a file, a folder or a link", path);
    if (text_starts_with(path, "post-") && !(status.st_mode & S_IXUSR))
        return error_invalid(err, "%s is not executable; run chmod +x on it", path);

    int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot open %s", path);
    int rc = put_fd(tar, path, fd, status.st_mode & 07777, NULL, err);
    close(fd);
    return rc;
}

struct build {
    json_t *item;
    EVP_PKEY *key;
    int folder_fd, metadata_fd, software_fd;
};

static int fill_metadata(struct archive *tar, const struct build *build, struct error *err)
{
    struct buf xml = {0};
    metadata_write(&xml, build->item);
    int rc = put_bytes(tar, METADATA_FILE, xml.data, xml.length, err);
    buf_fini(&xml);
    return rc;
}

/* Fail if a script's name is misspelt. Unknown files in the folder are left out, which for a script
 * would be a silent mistake. */
static int check_script_names(int folder_fd, struct error *err)
{
    static const char *const slips[] = {"post-install.sh", "post_install", "postinstall",
                                        "post-remove.sh",  "post_remove",  "postremove"};
    for (size_t i = 0; i < ARRAY_LEN(slips); i++) {
        const char *meant = strstr(slips[i], "install") ? "post-install" : "post-remove";
        if (faccessat(folder_fd, slips[i], F_OK, 0) == 0 &&
            faccessat(folder_fd, meant, F_OK, 0) < 0)
            return error_invalid(err, "%s would be left out; rename it to %s", slips[i], meant);
    }
    return 0;
}

static int fill_software(struct archive *tar, const struct build *build, struct error *err)
{
    static const char *const parts[] = {"files", "debs", "post-install", "post-remove"};
    if (check_script_names(build->folder_fd, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        bool present = faccessat(build->folder_fd, parts[i], F_OK, AT_SYMLINK_NOFOLLOW) == 0;
        int rc = present  ? put_path(tar, build->folder_fd, parts[i], err)
                 : i == 0 ? put_header(tar, parts[i], S_IFDIR | 0755, 0, NULL, err)
                          : 0;
        if (rc < 0)
            return -1;
    }
    return 0;
}

static int fill_patch(struct archive *tar, const struct build *build, struct error *err)
{
    struct sums sums;
    struct buf signature = {0};
    sums_init(&sums);
    bool failed = put_fd(tar, METADATA_MEMBER, build->metadata_fd, 0644, &sums, err) < 0 ||
                  put_fd(tar, SOFTWARE_MEMBER, build->software_fd, 0644, &sums, err) < 0;
    sums_finish(&sums);
    if (!failed && !sums.has_checksum)
        return error_set(err, "a patch has an MD5 checksum, and this machine's OpenSSL has no MD5");
    struct phrase checksum = sums_checksum_text(&sums);
    failed = failed || signature_make(build->key, &sums, &signature, err) < 0 ||
             put_bytes(tar, CHECKSUM_MEMBER, checksum.text, strlen(checksum.text), err) < 0 ||
             put_bytes(tar, SIGNATURE_MEMBER, signature.data, signature.length, err) < 0;
    buf_fini(&signature);
    return failed ? -1 : 0;
}

typedef int tar_filler(struct archive *tar, const struct build *build, struct error *err);

static int write_tar(int fd, bool gzip, tar_filler *fill, const struct build *build,
                     struct error *err)
{
    struct archive *tar = archive_write_new();
    int rc = 0;
    if (archive_write_set_format_gnutar(tar) != ARCHIVE_OK ||
        (gzip && archive_write_add_filter_gzip(tar) != ARCHIVE_OK) ||
        archive_write_open_fd(tar, fd) != ARCHIVE_OK)
        rc = refuse_write(tar, err);
    if (rc == 0)
        rc = fill(tar, build, err);
    if (rc == 0 && archive_write_close(tar) != ARCHIVE_OK)
        rc = refuse_write(tar, err);
    archive_write_free(tar);
    return rc;
}

/* Make a file beside the output, where there is room for a patch. With no `name`, it is unlinked at
 * once. */
static int make_temporary(const char *output, char **name, struct error *err)
{
    char *path = xasprintf("%s.XXXXXX", output);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        error_from_errno(err, errno, "cannot write %s", output);
    if (fd >= 0 && name) {
        *name = path;
        return fd;
    }
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd;
}

/* The patch is read back as the controller will read it, so that a patch that builds also
 * uploads. */
static json_t *assemble(struct build *build, const char *output, struct error *err)
{
    char *draft = NULL;
    json_t *checked = NULL;
    int fd = make_temporary(output, &draft, err);
    if (fd < 0)
        return NULL;
    if (write_tar(build->metadata_fd, false, fill_metadata, build, err) == 0 &&
        write_tar(build->software_fd, false, fill_software, build, err) == 0 &&
        write_tar(fd, true, fill_patch, build, err) == 0)
        checked = patch_file_check(fd, &(struct patch_keys){&build->key, 1}, err);
    if (checked && (fchmod(fd, 0644) < 0 || fsync(fd) < 0 || rename(draft, output) < 0)) {
        error_from_errno(err, errno, "cannot write %s", output);
        json_set_ref(&checked, NULL);
    }
    if (!checked && draft)
        unlink(draft);
    close(fd);
    free(draft);
    return checked;
}

json_t *patch_file_build(const char *folder, const char *key_path, const char *output,
                         struct error *err)
{
    json_t *checked = NULL;
    struct build build = {.folder_fd = -1, .metadata_fd = -1, .software_fd = -1};
    if (!(build.item = read_description(folder, err)) ||
        !(build.key = signing_key_load(key_path, err)))
        goto done;
    build.folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (build.folder_fd < 0) {
        error_from_errno(err, errno, "cannot open %s", folder);
        goto done;
    }
    build.metadata_fd = make_temporary(output, NULL, err);
    build.software_fd = build.metadata_fd < 0 ? -1 : make_temporary(output, NULL, err);
    if (build.software_fd >= 0)
        checked = assemble(&build, output, err);
done:
    for (const int *fd = (const int[]){build.folder_fd, build.metadata_fd, build.software_fd, -1};
         *fd >= 0; fd++)
        close(*fd);
    EVP_PKEY_free(build.key);
    json_decref(build.item);
    return checked;
}
