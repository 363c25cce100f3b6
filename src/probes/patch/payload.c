#include "probes/patch/payload.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "patchfile/patch_file.h"
#include "probes/patch/records.h"
#include "sys/clock.h"
#include "sys/file.h"

#define FILES "files"
#define CHUNK_BYTES 65536

struct patch_payload {
    struct payload_config config;
    int archive;
    json_t *targets; /* By an entry's path: {place, file}, where it is written and its record. */
};

struct patch_payload *payload_new(const struct payload_config *config, int archive)
{
    struct patch_payload *payload = NEW(struct patch_payload);
    *payload = (struct patch_payload){*config, archive, json_object()};
    return payload;
}

void payload_free(struct patch_payload *payload)
{
    json_decref(payload->targets);
    free(payload);
}

bool payload_has(const struct patch_payload *payload, const char *path)
{
    return json_object_get(payload->targets, path) != NULL;
}

size_t payload_count(const struct patch_payload *payload)
{
    return json_object_size(payload->targets);
}

static int check_time(const struct patch_payload *payload, struct error *err)
{
    if (clock_mono_ms() < payload->config.host->deadline_ms)
        return 0;
    return error_as(err, ERROR_UNAVAILABLE, "it was not unpacked in time; raise fix_timeout");
}

static bool is_host_file(const struct patch_entry *entry)
{
    return text_starts_with(entry->path, FILES "/");
}

static void use_folders(struct patch_payload *payload, const char *path, bool itself)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char *folder = xstrndup(path, (size_t)(slash - path));
        layers_use_folder(payload->config.layers, folder);
        free(folder);
    }
    if (itself)
        layers_use_folder(payload->config.layers, path);
}

static int plan_host_file(struct patch_payload *payload, const struct patch_entry *entry,
                          const char *path, struct error *err)
{
    if (text_starts_with(path, PATCH_STORE "/"))
        return error_set(err, "a patch cannot change " PATCH_STORE);
    if (!text_is_utf8(path, strlen(path)) ||
        (entry->type == PATCH_LINK && !text_is_utf8(entry->target, strlen(entry->target))))
        return error_set(err, "%s leads to a name that is not UTF-8", entry->path);
    if (entry->type == PATCH_FOLDER)
        return file_plan_add_folder(payload->config.plan, path, entry->mode, err);

    json_t *file = entry->type == PATCH_LINK ? json_pack("{ss}", "target", entry->target)
                                             : json_pack("{si}", "mode", entry->mode & ALLPERMS);
    char *place = layers_claim(payload->config.layers, path, file, entry->size, err);
    int rc = place ? 0 : -1;
    if (place)
        json_put(payload->targets, entry->path, json_pack("{ss sO}", "place", place, "file", file));
    json_decref(file);
    free(place);
    return rc;
}

/* Plan a script or a package, which comes with the host's files but is not one of them. */
static int plan_companion(struct patch_payload *payload, const struct patch_entry *entry,
                          struct error *err)
{
    const struct payload_config *config = &payload->config;
    char *place;
    int rc;
    if (text_equal(entry->path, POST_INSTALL) || text_equal(entry->path, POST_REMOVE)) {
        place = patch_record_path(config->id, entry->path);
        rc = file_plan_add_file(config->plan, place, entry->size, err);
    } else {
        place = debs_add(config->debs, entry->path);
        rc = file_plan_add_work_space(config->plan, entry->size, err);
    }
    json_put(payload->targets, entry->path, json_pack("{ss}", "place", place));
    free(place);
    return rc;
}

static int plan_entry(void *context, const struct patch_entry *entry, struct error *err)
{
    struct patch_payload *payload = context;
    bool is_folder = entry->type == PATCH_FOLDER;
    if (check_time(payload, err) < 0)
        return -1;
    if (!is_host_file(entry))
        return is_folder ? 0 : plan_companion(payload, entry, err);

    /* Links are resolved, or two patches could name one file as /lib/a and /usr/lib/a, and not be
     * seen to overlap. */
    char *path = root_resolve(&payload->config.host->root, entry->path + strlen(FILES), is_folder);
    if (!path)
        return error_from_errno(err, errno, "cannot find the place of %s", entry->path);
    int rc = plan_host_file(payload, entry, path, err);
    if (rc == 0)
        use_folders(payload, path, is_folder);
    free(path);
    return rc;
}

int payload_plan(struct patch_payload *payload, struct error *err)
{
    return patch_file_walk(payload->archive, plan_entry, payload, err);
}

struct unpacking {
    const struct patch_payload *payload;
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
                  : check_time(unpacking->payload, err);
        if (got < 0)
            break;
    }
    struct digest digest = digest_finish(hash);
    if (unpacking->file)
        json_put_text(unpacking->file, "sha256", digest.hex);
    return got < 0 ? -1 : 0;
}

static int stage_entry(void *context, const struct patch_entry *entry, struct error *err)
{
    struct patch_payload *payload = context;
    json_t *target = json_object_get(payload->targets, entry->path);
    const char *place = json_get_text(target, "place");
    struct unpacking unpacking = {payload, entry, json_object_get(target, "file")};
    if (!place)
        return 0;
    if (entry->type == PATCH_LINK)
        return transaction_write_link(payload->config.transaction, place, entry->target, err);
    if (text_starts_with(place, PATCH_WORK "/"))
        return transaction_write_work_file(payload->config.transaction, place, unpack, &unpacking,
                                           err);
    return transaction_write_from(payload->config.transaction, place,
                                  is_host_file(entry) ? entry->mode & ALLPERMS : S_IRWXU, unpack,
                                  &unpacking, err);
}

int payload_stage(struct patch_payload *payload, struct error *err)
{
    return patch_file_walk(payload->archive, stage_entry, payload, err);
}
