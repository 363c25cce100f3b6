/* The records and the kept files change in the same transaction as the host's own files. */
#include "probes/patch/change.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "probes/fs/journal.h"

#define RECORD_BYTES_PER_FILE 128 /* For the hash, which is not known when room is reserved. */

/* Where this patch's own things are. */
struct home {
    char *folder, *previous, *record, *post_remove;
};

static int install(struct patch_change *change, const struct home *home, int archive,
                   struct error *err)
{
    struct transaction *transaction = &change->transaction;
    if (transaction_plan_folder(transaction, home->previous, S_IRWXU, 0, err) < 0 ||
        payload_plan(change, archive, err) < 0 || layers_release(change, err) < 0)
        return -1;
    if (!json_object_get(change->targets, "post-remove") &&
        transaction_plan_removal(transaction, home->post_remove, err) < 0)
        return -1;
    size_t record_bytes = json_dumpb(change->record, NULL, 0, JSON_COMPACT) +
                          json_object_size(change->targets) * RECORD_BYTES_PER_FILE;
    if (transaction_plan_file(transaction, home->record, (int64_t)record_bytes, err) < 0 ||
        transaction_begin(transaction, err) < 0 || payload_stage(change, archive, err) < 0 ||
        packages_prepare(change, err) < 0)
        return -1;
    return transaction_stage_json(transaction, home->record, change->record, err);
}

/* Its own place is empty by the time that it runs. */
static int set_out_post_remove(struct patch_change *change, const char *path, struct error *err)
{
    const struct root *root = &change->context->host.root;
    FILE *script = root_read(root, path, err);
    if (!script)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    change->has_script = true;
    int rc = work_write(root, PATCH_WORK "/" SCRIPT_NAME, write_from_stream, script, err);
    fclose(script);
    return rc;
}

static int uninstall(struct patch_change *change, const struct home *home, struct error *err)
{
    struct transaction *transaction = &change->transaction;
    transaction_plan_pruning(transaction, home->folder);
    transaction_plan_pruning(transaction, home->previous);
    if (layers_release(change, err) < 0 ||
        transaction_plan_removal(transaction, home->post_remove, err) < 0 ||
        transaction_plan_removal(transaction, home->record, err) < 0 ||
        transaction_begin(transaction, err) < 0)
        return -1;
    return set_out_post_remove(change, home->post_remove, err);
}

static int stage(struct patch_change *change, int archive, struct error *err)
{
    const struct home home = {
        .folder = xasprintf(PATCH_INSTALLED "/%s", change->id),
        .previous = patch_record_path(change->id, "previous"),
        .record = patch_record_path(change->id, "record.json"),
        .post_remove = patch_record_path(change->id, "post-remove"),
    };
    int rc = archive < 0 ? uninstall(change, &home, err) : install(change, &home, archive, err);
    free(home.folder);
    free(home.previous);
    free(home.record);
    free(home.post_remove);
    return rc;
}

static int stage_reboot_note(struct patch_change *change, struct error *err)
{
    const struct root *root = &change->context->host.root;
    struct phrase boot_id;
    json_t *ids = boot_id_read(root, &boot_id, err) < 0 ? NULL : patches_awaiting_reboot(root, err);
    if (!ids)
        return -1;
    json_put_flag(ids, change->id, true);
    json_t *note = json_pack("{ss so}", "boot_id", boot_id.text, "patches", ids);
    int rc = transaction_stage_json(&change->transaction, PATCH_REBOOT_NOTE, note, err);
    json_decref(note);
    return rc;
}

static int carry_out(struct patch_change *change, bool reboots, int archive, struct error *err)
{
    struct transaction *transaction = &change->transaction;
    if ((reboots && transaction_plan_file(transaction, PATCH_REBOOT_NOTE, 0, err) < 0) ||
        stage(change, archive, err) < 0 || (reboots && stage_reboot_note(change, err) < 0) ||
        transaction_swap(transaction, err) < 0 || packages_install(change, err) < 0)
        return -1;
    packages_unlock(change); /* The script may run a package manager. */
    if (script_run(change, archive < 0 ? "post-remove" : "post-install", err) < 0)
        return -1;
    return transaction_commit(transaction, err);
}

/* A patch that is installed again keeps its place among the layers. */
static json_t *record_new(const struct patch_change *change, json_t *entry)
{
    json_t *top = json_object_iter_value(json_object_iter(change->records));
    int64_t rank = json_get_int(change->old, "rank", json_get_int(top, "rank", 0) + 1);
    return json_pack("{ss ss* sI s{} s{} s{}}", "id", change->id, "content",
                     json_get_text(entry, "content"), "rank", (json_int_t)rank, "files", "folders",
                     "packages");
}

static int settle_after(const struct root *root, int rc, struct error *err)
{
    struct error unsettled;
    if (journal_settle(root, rc < 0 ? &unsettled : err) == 0)
        return rc;
    if (rc < 0) {
        struct error first = *err;
        error_as(err, first.kind, "%s; and not all is as it was: %s", first.text, unsettled.text);
    }
    return -1;
}

int patch_change(struct fix_context *context, json_t *entry, int archive, struct error *err)
{
    const struct root *root = &context->host.root;
    struct patch_change change = {.context = context,
                                  .dpkg_lock = -1,
                                  .id = json_get_text(entry, "id"),
                                  .records = patch_records_load(root, err)};
    if (!change.records)
        return -1;
    change.old = json_object_get(change.records, change.id);
    change.record = record_new(&change, entry);
    change.targets = json_object();
    change.debs = json_object();
    change.debs_to_install = json_array();
    transaction_init(&change.transaction, root, change.id);

    int rc = carry_out(&change, json_get_flag(entry, "reboot_required"), archive, err);
    transaction_fini(&change.transaction);
    packages_unlock(&change);
    json_decref(change.debs_to_install);
    json_decref(change.debs);
    json_decref(change.targets);
    json_decref(change.record);
    json_decref(change.records);
    return settle_after(root, rc, err);
}
