#include "probes/patch/fix.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/digest.h"
#include "probes/frame/reboot.h"
#include "probes/fs/saved_paths.h"
#include "probes/patch/change.h"
#include "probes/patch/damage.h"
#include "probes/patch/records.h"
#include "probes/patch/undo.h"
#include "sys/file.h"

static int check_entries(const struct fix_context *context, json_t *entries, bool *reboots,
                         struct error *err)
{
    size_t i;
    json_t *entry;
    json_array_foreach(entries, i, entry) {
        const char *id = json_get_text_or(entry, "id", "");
        if (name_check("patch", id, err) < 0)
            return -1;
        if (json_get_flag(entry, "reboot_required") && reboot_check(context, err) < 0)
            return error_prefix(err, "patch %s needs a reboot, so nothing was changed", id);
        *reboots |= json_get_flag(entry, "reboot_required");
    }
    return 0;
}

static int remove_patches(struct fix_context *context, json_t *entries, json_t *records,
                          struct error *err)
{
    size_t i;
    json_t *entry;
    json_array_foreach(entries, i, entry) {
        const char *id = json_get_text(entry, "id");
        if (json_object_get(records, id) && patch_install_or_remove(context, entry, -1, err) < 0)
            return error_prefix(err, "cannot remove patch %s", id);
    }
    return 0;
}

/* The agent has just checked the download against its hash. The download is deleted once it is
 * installed: the next patch may need the room, and after a reboot nobody remembers it. */
static int install_patch(struct fix_context *context, json_t *entry, struct error *err)
{
    const char *sha256 = json_get_text_or(entry, "sha256", "");
    if (!digest_is_valid(sha256))
        return error_invalid(err, "the request does not name its file");
    char *path = xasprintf("%s/%s", context->files, sha256);
    int archive = open(path, O_RDONLY | O_CLOEXEC);
    int rc = archive < 0
                 ? error_from_errno(err, errno, "cannot open its download")
                 : fd_close_after(archive, patch_install_or_remove(context, entry, archive, err));
    if (rc == 0)
        unlink(path);
    free(path);
    return rc;
}

/* A patch that is already installed and intact lacks only its reboot. A removal may have uncovered
 * damage, so look for that now. */
static int install_patches(struct fix_context *context, json_t *entries, struct error *err)
{
    json_t *records = patch_records_load(&context->host.root, err);
    json_t *damage = records ? patch_find_damage(&context->host, records, err) : NULL;
    int rc = damage ? 0 : -1;
    for (size_t i = 0; rc == 0 && i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        const char *id = json_get_text(entry, "id");
        bool whole = !json_object_get(damage, id) &&
                     json_equal(json_object_get(json_object_get(records, id), "content"),
                                json_object_get(entry, "content"));
        if (!whole && install_patch(context, entry, err) < 0)
            rc = error_prefix(err, "cannot install patch %s", id);
    }
    json_decref(damage);
    json_decref(records);
    return rc;
}

static int reboot_if_awaited(struct fix_context *context, struct error *err)
{
    json_t *awaiting = patches_awaiting_reboot(&context->host.root, err);
    int rc = awaiting ? 0 : -1;
    if (json_object_size(awaiting) > 0) {
        rc = reboot_and_wait(context, err);
        context->saving.untouched = false;
    }
    json_decref(awaiting);
    return rc;
}

static int change_patches(struct fix_context *context, json_t *remove, json_t *install,
                          struct error *err)
{
    json_t *records = patch_records_load(&context->host.root, err);
    int rc = records ? remove_patches(context, remove, records, err) : -1;
    json_decref(records);
    if (rc == 0 && json_array_size(install) > 0)
        rc = install_patches(context, install, err);
    saved_paths_seal(&context->saving, &context->host.root);
    return rc;
}

int patch_fix(struct fix_context *context, json_t *input, struct error *err)
{
    if (json_get_flag(input, "prestage"))
        return 0; /* Prestaging needs only the download, which the agent has made. */
    json_t *install = json_object_get(input, "install"), *remove = json_object_get(input, "remove");
    bool reboots = false;
    context->saving.untouched = true; /* Until the first patch's files are swapped. */
    if (check_entries(context, install, &reboots, err) < 0 ||
        check_entries(context, remove, &reboots, err) < 0 ||
        patch_recover(&context->host, err) < 0 || change_patches(context, remove, install, err) < 0)
        return -1;
    return reboots && !json_get_flag(context->step, "reboot_later")
               ? reboot_if_awaited(context, err)
               : 0;
}
