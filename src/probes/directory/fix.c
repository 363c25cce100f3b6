#include "probes/directory/fix.h"

#include <errno.h>
#include <stdlib.h>

#include "probes/directory/change.h"
#include "probes/directory/place.h"
#include "probes/fs/saved_paths.h"
#include "probes/fs/transaction.h"
#include "sys/clock.h"

#define WORK_FOLDER "/directory-journal"

static struct journal_config journal_in(const struct root *state)
{
    return (struct journal_config){.path = WORK_FOLDER "/journal.json",
                                   .work_folder = WORK_FOLDER,
                                   .subject = "the directory",
                                   .home = state,
                                   .replaces_anything = true};
}

/* An undo goes from the last to the first. So it removes what is new, children first, and then
 * brings back what was there, parents first. */
static json_t *paths_to_save(const struct directory_change *change)
{
    json_t *paths = json_object();
    for (size_t i = json_array_size(change->touched); i-- > 0;)
        json_put_flag(paths, json_string_value(json_array_get(change->touched, i)), true);
    json_object_update(paths, journal_section(file_plan_journal(change->plan), "made"));
    json_object_update(paths, change->writes);
    return paths;
}

/* A folder that the fix makes stays at an undo, if something else has put files in it. */
static void mark_made_folders(const struct directory_change *change, const struct saving *saving)
{
    for (size_t i = saving->entries_before; i < json_array_size(saving->step->entries); i++) {
        json_t *entry = json_array_get(saving->step->entries, i);
        const char *path = json_get_text(entry, "path");
        if (file_plan_makes_folder(change->plan, path) &&
            file_state_is(json_object_get(entry, "old"), FILE_STATE_MISSING))
            json_put(entry, "folders", json_pack("[s]", path));
    }
}

static int save(const struct directory_change *change, struct saving *saving, struct error *err)
{
    if (!saving_is_wanted(saving))
        return 0;
    json_t *paths = paths_to_save(change);
    int rc = saved_paths_add(saving, change->root, paths, NULL, err);
    json_decref(paths);
    if (rc == 0) {
        mark_made_folders(change, saving);
        rc = saved_step_write(saving->step, err);
    }
    if (rc == 0)
        return 0;
    saved_paths_drop(saving, saving->entries_before);
    return saving_fall_short(saving, err);
}

static int stage_file(const struct directory_change *change, struct transaction *transaction,
                      const char *path, json_t *write, struct error *err)
{
    FILE *content = directory_change_open(change, path, err);
    if (!content)
        return -1;
    struct attributes wanted = change->owner;
    wanted.mode = (mode_t)json_get_int(write, "mode", 0);
    const char *sha256 = json_get_text(write, "sha256");
    int rc = json_get_flag(write, "is_there")
                 ? transaction_write_verified(transaction, path, content, sha256, wanted, err)
                 : transaction_write(transaction, path, content, wanted, err);
    fclose(content);
    return rc;
}

static int stage_all(const struct directory_change *change, struct transaction *transaction,
                     struct error *err)
{
    const char *path;
    json_t *write;
    json_object_foreach(change->writes, path, write) {
        const char *target = json_get_text(write, "target");
        if (clock_mono_ms() >= change->context->host.deadline_ms)
            return error_as(err, ERROR_UNAVAILABLE, "the files were not all written in time");
        if (target ? transaction_write_link(transaction, path, target, err) < 0
                   : stage_file(change, transaction, path, write, err) < 0)
            return -1;
    }
    return 0;
}

static bool is_settled(const struct journal *journal)
{
    struct error ignored;
    char *id = NULL;
    bool settled = journal_read_id(journal->root, journal->config, &id, &ignored) == 0 && !id;
    free(id);
    return settled;
}

static int carry_out(const struct directory_change *change, struct saving *saving,
                     struct error *err)
{
    struct transaction *transaction = transaction_new_journalled(change->plan);
    bool swapped = transaction_begin(transaction, err) == 0 &&
                   stage_all(change, transaction, err) == 0 &&
                   transaction_swap(transaction, err) == 0;
    int rc = transaction_end(transaction, swapped ? transaction_commit(transaction, err) : -1, err);
    bool settled = is_settled(file_plan_journal(change->plan));
    saving->untouched = !swapped && settled;
    if (settled)
        saved_paths_seal(saving, change->root);
    return rc;
}

static int fix_at(struct fix_context *context, const char *path, json_t *input,
                  const struct root *state, struct error *err)
{
    const struct root direct = root_without_links(&context->host.root);
    const struct journal_config config = journal_in(state);
    struct directory_change change = {.context = context,
                                      .root = &direct,
                                      .path = path,
                                      .input = input,
                                      .plan = file_plan_new(&direct, &config, path)};
    bool is_ready =
        directory_change_plan(&change, err) == 0 && save(&change, &context->saving, err) == 0;
    int rc = is_ready ? carry_out(&change, &context->saving, err)
                      : saving_fail_untouched(&context->saving);
    directory_change_fini(&change);
    file_plan_free(change.plan);
    return rc;
}

int directory_fix(struct fix_context *context, json_t *input, struct error *err)
{
    struct root state;
    char *path = directory_recover(&context->host, err) < 0
                     ? NULL
                     : directory_locate(&context->host, input, err);
    if (!path || root_init(&state, context->host.state, err) < 0) {
        free(path);
        return saving_fail_untouched(&context->saving);
    }
    int rc = fix_at(context, path, input, &state, err);
    root_fini(&state);
    free(path);
    return rc;
}

int directory_recover(const struct probe_context *context, struct error *err)
{
    struct root state;
    if (root_init(&state, context->state, err) < 0)
        return err->errnum == ENOENT ? 0 : -1;
    const struct root direct = root_without_links(&context->root);
    const struct journal_config config = journal_in(&state);
    int rc = journal_settle(&direct, &config, err);
    root_fini(&state);
    return rc;
}
