#include "probes/patch/change.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "probes/frame/execute.h"
#include "probes/fs/boot_id.h"
#include "probes/patch/payload.h"
#include "probes/patch/records.h"
#include "probes/patch/undo.h"

#define RECORD_BYTES_PER_FILE 128 /* For the hash, which is not known when room is reserved. */

struct patch_operation {
    struct fix_context *context;
    const char *id;
    bool is_new; /* The host does not have the patch. */
    struct file_plan *plan;
    struct transaction *transaction;
    struct patch_layers *layers;
    struct patch_debs *debs;
    char *script; /* The path of the one to run at the end, or NULL. */
};

/* The paths of one patch's own records. */
struct record_paths {
    char *folder, *previous, *record, *post_install, *post_remove;
};

static int plan_install(struct patch_operation *change, const struct record_paths *paths,
                        struct patch_payload *payload, struct error *err)
{
    if (file_plan_add_folder(change->plan, paths->previous, S_IRWXU, err) < 0 ||
        payload_plan(payload, err) < 0 || layers_release(change->layers, err) < 0)
        return -1;
    if (!payload_has(payload, POST_INSTALL) &&
        file_plan_add_removal(change->plan, paths->post_install, err) < 0)
        return -1;
    if (!payload_has(payload, POST_REMOVE) &&
        file_plan_add_removal(change->plan, paths->post_remove, err) < 0)
        return -1;
    size_t record_bytes = json_dumpb(layers_record(change->layers), NULL, 0, JSON_COMPACT) +
                          payload_count(payload) * RECORD_BYTES_PER_FILE;
    return file_plan_add_file(change->plan, paths->record, (int64_t)record_bytes, err);
}

static int stage_install(struct patch_operation *change, const struct record_paths *paths,
                         int archive, struct error *err)
{
    const struct payload_config config = {.host = &change->context->host,
                                          .id = change->id,
                                          .plan = change->plan,
                                          .transaction = change->transaction,
                                          .layers = change->layers,
                                          .debs = change->debs};
    struct patch_payload *payload = payload_new(&config, archive);
    bool staged = plan_install(change, paths, payload, err) == 0 &&
                  transaction_begin(change->transaction, err) == 0 &&
                  payload_stage(payload, err) == 0;
    change->script = payload_has(payload, POST_INSTALL) ? xstrdup(paths->post_install) : NULL;
    payload_free(payload);

    json_t *record = layers_record(change->layers);
    if (!staged || debs_prepare(change->debs, json_object_get(record, "packages"), err) < 0)
        return -1;
    return transaction_write_json(change->transaction, paths->record, record, err);
}

/* The script runs from a copy, since the swap has removed it from the records by then. */
static int copy_post_remove(struct patch_operation *change, const char *path, struct error *err)
{
    FILE *script = root_read(&change->context->host.root, path, err);
    if (!script)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    change->script = xstrdup(PATCH_SCRIPT);
    int rc = transaction_write_work_file(change->transaction, PATCH_SCRIPT, content_from_stream,
                                         script, err);
    fclose(script);
    return rc;
}

static int stage_removal(struct patch_operation *change, const struct record_paths *paths,
                         struct error *err)
{
    file_plan_add_pruning(change->plan, paths->folder);
    file_plan_add_pruning(change->plan, paths->previous);
    if (layers_release(change->layers, err) < 0 ||
        file_plan_add_removal(change->plan, paths->post_install, err) < 0 ||
        file_plan_add_removal(change->plan, paths->post_remove, err) < 0 ||
        file_plan_add_removal(change->plan, paths->record, err) < 0 ||
        transaction_begin(change->transaction, err) < 0)
        return -1;
    return copy_post_remove(change, paths->post_remove, err);
}

static int stage(struct patch_operation *change, int archive, struct error *err)
{
    const struct record_paths paths = {
        .folder = xasprintf(PATCH_INSTALLED "/%s", change->id),
        .previous = patch_record_path(change->id, "previous"),
        .record = patch_record_path(change->id, "record.json"),
        .post_install = patch_record_path(change->id, POST_INSTALL),
        .post_remove = patch_record_path(change->id, POST_REMOVE),
    };
    int rc = archive < 0 ? stage_removal(change, &paths, err)
                         : stage_install(change, &paths, archive, err);
    free(paths.folder);
    free(paths.previous);
    free(paths.record);
    free(paths.post_install);
    free(paths.post_remove);
    return rc;
}

static int stage_reboot_note(struct patch_operation *change, struct error *err)
{
    const struct root *root = &change->context->host.root;
    struct phrase boot_id;
    json_t *ids = boot_id_read(root, &boot_id, err) < 0 ? NULL : patches_awaiting_reboot(root, err);
    if (!ids)
        return -1;
    json_put_flag(ids, change->id, true);
    json_t *note = json_pack("{ss so}", "boot_id", boot_id.text, "patches", ids);
    int rc = transaction_write_json(change->transaction, PATCH_REBOOT_NOTE, note, err);
    json_decref(note);
    return rc;
}

static int run_script(const struct patch_operation *change, const char *what, struct error *err)
{
    char *path = root_outer_path(&change->context->host.root, change->script, err);
    int rc = path ? fix_execute(change->context, what, (const char *const[]){path, NULL}, err) : -1;
    free(path);
    return rc;
}

/* To undo an install is to remove, and to undo a removal is to install. Undoing a repair is
 * neither. Each script is among the records only on its own side of the swap. */
static int save_and_swap(struct patch_operation *change, bool removes, struct error *err)
{
    struct fix_context *context = change->context;
    const char *script = removes ? POST_INSTALL : change->is_new ? POST_REMOVE : NULL;
    if (patch_save(context, file_plan_journal(change->plan), script, err) < 0 ||
        debs_save(change->debs, err) < 0 ||
        (removes && patch_save_script(context, change->id, script, err) < 0))
        return -1;
    context->saving.untouched = false;
    if (transaction_swap(change->transaction, err) < 0)
        return -1;
    return change->is_new ? patch_save_script(context, change->id, script, err) : 0;
}

static int carry_out(struct patch_operation *change, bool reboots, int archive, struct error *err)
{
    if ((reboots && file_plan_add_file(change->plan, PATCH_REBOOT_NOTE, 0, err) < 0) ||
        stage(change, archive, err) < 0 || (reboots && stage_reboot_note(change, err) < 0) ||
        save_and_swap(change, archive < 0, err) < 0 || debs_install(change->debs, err) < 0)
        return -1;
    debs_unlock(change->debs); /* The script may run a package manager. */
    if (change->script && run_script(change, archive < 0 ? POST_REMOVE : POST_INSTALL, err) < 0)
        return -1;
    return transaction_commit(change->transaction, err);
}

int patch_install_or_remove(struct fix_context *context, json_t *entry, int archive,
                            struct error *err)
{
    json_t *records = patch_records_load(&context->host.root, err);
    if (!records)
        return -1;
    const char *id = json_get_text(entry, "id");
    struct file_plan *plan = file_plan_new(&context->host.root, &patch_journal, id);
    struct patch_operation change = {
        .context = context,
        .id = id,
        .is_new = !json_object_get(records, id),
        .plan = plan,
        .transaction = transaction_new_journalled(plan),
        .layers = layers_new(plan, records, id, json_get_text(entry, "content")),
        .debs = debs_new(context),
    };
    int rc = carry_out(&change, json_get_flag(entry, "reboot_required"), archive, err);
    if (rc < 0)
        patch_drop_script(context, id);
    free(change.script);
    debs_free(change.debs);
    layers_free(change.layers);
    rc = transaction_end(change.transaction, rc, err);
    file_plan_free(plan);
    json_decref(records);
    return rc;
}
