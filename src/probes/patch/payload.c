/* The archive is read twice: to plan, since the journal must name each path before any is touched,
 * and then to stage. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "patchfile/patch_file.h"
#include "probes/patch/change.h"
#include "sys/clock.h"
#include "sys/file.h"

#define FILES "files"
#define CHUNK_BYTES 65536

static int check_time(const struct patch_change *change, struct error *err)
{
    if (clock_mono_ms() < change->context->host.deadline_ms)
        return 0;
    return error_as(err, ERROR_UNAVAILABLE, "it was not unpacked in time; raise fix_timeout");
}

static bool is_host_file(const struct patch_entry *entry)
{
    return text_starts_with(entry->path, FILES "/");
}

static void use_folders(struct patch_change *change, const char *path, bool itself)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char *folder = xstrndup(path, (size_t)(slash - path));
        layers_use_folder(change, folder);
        free(folder);
    }
    if (itself)
        layers_use_folder(change, path);
}

static int plan_host_file(struct patch_change *change, const struct patch_entry *entry,
                          const char *path, struct error *err)
{
    if (text_starts_with(path, PATCH_STORE "/"))
        return error_set(err, "a patch cannot change " PATCH_STORE);
    if (!text_is_utf8(path, strlen(path)) ||
        (entry->type == PATCH_LINK && !text_is_utf8(entry->target, strlen(entry->target))))
        return error_set(err, "%s leads to a name that is not UTF-8", entry->path);
    if (entry->type == PATCH_FOLDER)
        return transaction_plan_folder(&change->transaction, path, entry->mode, 0, err);

    char *place = layers_claim(change, path, entry->size, err);
    if (!place)
        return -1;
    json_t *file = entry->type == PATCH_LINK ? json_pack("{ss}", "target", entry->target)
                                             : json_pack("{si}", "mode", entry->mode & ALLPERMS);
    json_put(change->targets, entry->path, json_pack("{ss sO}", "place", place, "file", file));
    json_put(json_object_get(change->record, "files"), path, file);
    free(place);
    return 0;
}

static int plan_companion(struct patch_change *change, const struct patch_entry *entry,
                          struct error *err)
{
    char *place;
    int rc;
    if (text_equal(entry->path, "post-remove")) {
        place = patch_record_path(change->id, entry->path);
        rc = transaction_plan_file(&change->transaction, place, entry->size, err);
    } else {
        bool is_script = text_equal(entry->path, "post-install");
        place = is_script ? xstrdup(PATCH_WORK "/" SCRIPT_NAME)
                          : xasprintf(PATCH_WORK "/%zu.deb", json_object_size(change->debs));
        change->has_script |= is_script;
        if (!is_script)
            json_put_text(change->debs, place, entry->path);
        rc = transaction_plan_folder(&change->transaction, PATCH_WORK, S_IRWXU, entry->size, err);
    }
    json_put(change->targets, entry->path, json_pack("{ss}", "place", place));
    free(place);
    return rc;
}

static int plan_entry(void *context, const struct patch_entry *entry, struct error *err)
{
    struct patch_change *change = context;
    bool is_folder = entry->type == PATCH_FOLDER;
    if (check_time(change, err) < 0)
        return -1;
    if (!is_host_file(entry))
        return is_folder ? 0 : plan_companion(change, entry, err);

    /* Else two patches could name one file as /lib/a and /usr/lib/a, and not be seen to overlap. */
    char *path = root_resolve(&change->context->host.root, entry->path + strlen(FILES), is_folder);
    if (!path)
        return error_from_errno(err, errno, "cannot find the place of %s", entry->path);
    int rc = plan_host_file(change, entry, path, err);
    if (rc == 0)
        use_folders(change, path, is_folder);
    free(path);
    return rc;
}

int payload_plan(struct patch_change *change, int archive, struct error *err)
{
    return patch_file_walk(archive, plan_entry, change, err);
}

struct unpacking {
    const struct patch_change *change;
    const struct patch_entry *entry;
    json_t *file; /* In the record, to be given the hash; or NULL. */
};

static int unpack(void *context, int fd, struct error *err)
{
    const struct unpacking *unpacking = context;
    char chunk[CHUNK_BYTES];
    EVP_MD_CTX *hash = digest_start();
    ssize_t got;
    while ((got = patch_entry_read(unpacking->entry, chunk, sizeof(chunk), err)) > 0) {
        digest_add(hash, chunk, (size_t)got);
        got = fd_write_all(fd, chunk, (size_t)got) < 0
                  ? error_from_errno(err, errno, "cannot write")
                  : check_time(unpacking->change, err);
        if (got < 0)
            break;
    }
    struct digest digest = digest_finish(hash);
    if (unpacking->file)
        json_put_text(unpacking->file, "sha256", digest.hex);
    return got < 0 ? -1 : 0;
}

int work_write(const struct root *root, const char *path, content_writer *fill, void *context,
               struct error *err)
{
    const char *name;
    int work = root_open_parent(root, path, &name);
    int fd = work < 0
                 ? -1
                 : fd_close_after(
                       work, openat(work, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRWXU));
    if (fd < 0)
        return error_from_errno(err, errno, "cannot write %s", path);
    return fd_close_after(fd, fill(context, fd, err)) < 0 ? error_prefix(err, "%s", path) : 0;
}

static int stage_entry(void *context, const struct patch_entry *entry, struct error *err)
{
    struct patch_change *change = context;
    json_t *target = json_object_get(change->targets, entry->path);
    const char *place = json_get_text(target, "place");
    struct unpacking unpacking = {change, entry, json_object_get(target, "file")};
    if (!place)
        return 0;
    if (entry->type == PATCH_LINK)
        return transaction_stage_link(&change->transaction, place, entry->target, err);
    if (text_starts_with(place, PATCH_WORK "/"))
        return work_write(&change->context->host.root, place, unpack, &unpacking, err);
    return transaction_stage_file(&change->transaction, place,
                                  is_host_file(entry) ? entry->mode & ALLPERMS : S_IRWXU, unpack,
                                  &unpacking, err);
}

int payload_stage(struct patch_change *change, int archive, struct error *err)
{
    return patch_file_walk(archive, stage_entry, change, err);
}
