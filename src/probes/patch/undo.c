#include "probes/patch/undo.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "probes/frame/execute.h"
#include "probes/fs/draft.h"
#include "probes/fs/saved_paths.h"
#include "probes/package/changes.h"
#include "probes/patch/records.h"
#include "sys/file.h"

/* A step changes each patch at most once. The caller frees the path. */
static char *script_copy(const struct saved_step *step, const char *id)
{
    return xasprintf("%s/script-%s", step->folder, id);
}

/* The keys of an object, the last first. */
static json_t *reversed_keys(json_t *object)
{
    json_t *keys = json_array(), *value;
    const char *key;
    json_object_foreach(object, key, value)
        json_array_insert_new(keys, 0, json_string(key));
    return keys;
}

/* Folders that the change may delete come last, and parents after their children. Those then go
 * back first, and have their own modes before any file is put in them. */
static json_t *paths_to_save(const struct journal *journal)
{
    json_t *paths = json_copy(journal_section(journal, "paths")), *folder;
    json_t *pruned = reversed_keys(journal_section(journal, "pruned"));
    size_t i;
    json_array_foreach(pruned, i, folder)
        json_put_flag(paths, json_string_value(folder), true);
    json_decref(pruned);
    return paths;
}

/* The records are named by fixed paths, on which a host may have links. */
static json_t *resolve_all(const struct root *root, json_t *paths)
{
    json_t *resolved = json_object(), *value;
    const char *path;
    json_object_foreach(paths, path, value) {
        char *place = root_resolve(root, path, false);
        json_object_set_new(resolved, place ? place : path, json_true());
        free(place);
    }
    json_decref(paths);
    return resolved;
}

int patch_save(struct fix_context *context, const struct journal *journal, const char *script,
               struct error *err)
{
    struct saving *saving = &context->saving;
    if (!saving_is_wanted(saving))
        return 0;
    size_t count = json_array_size(saving->step->entries);
    if (script)
        json_array_append_new(saving->step->entries,
                              json_pack("{ss sO ss ss}", "kind", "patch", "id",
                                        json_object_get(journal->document, "id"), "check",
                                        context->check, "script", script));
    json_t *paths = resolve_all(journal->root, paths_to_save(journal));
    json_t *made = reversed_keys(journal_section(journal, "made"));
    int rc = saved_paths_add(saving, journal->root, paths, made, err) < 0
                 ? -1
                 : saved_step_write(saving->step, err);
    json_decref(made);
    json_decref(paths);
    if (rc == 0)
        return 0;
    saved_paths_drop(saving, count);
    return changes_fall_short(context, err);
}

static int copy_script(FILE *script, const char *copy, struct error *err)
{
    int fd = open(copy, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRWXU);
    if (fd >= 0 && fd_close_after(fd, stream_copy(script, fd) < 0 ? -1 : fsync(fd)) == 0 &&
        file_sync_parent(copy) == 0)
        return 0;
    error_from_errno(err, errno, "cannot write %s", copy);
    unlink(copy);
    return -1;
}

int patch_save_script(struct fix_context *context, const char *id, const char *script,
                      struct error *err)
{
    if (!saving_is_wanted(&context->saving))
        return 0;
    char *path = patch_record_path(id, script), *copy = script_copy(context->saving.step, id);
    FILE *content = root_read(&context->host.root, path, err);
    int rc = content ? copy_script(content, copy, err) : err->kind == ERROR_NOT_FOUND ? 0 : -1;
    if (content)
        fclose(content);
    free(copy);
    free(path);
    return rc < 0 ? changes_fall_short(context, err) : 0;
}

void patch_drop_script(struct fix_context *context, const char *id)
{
    if (!saving_is_wanted(&context->saving))
        return;
    char *copy = script_copy(context->saving.step, id);
    unlink(copy);
    free(copy);
}

int patch_recover(const struct probe_context *context, struct error *err)
{
    return journal_settle(&context->root, &patch_journal, err);
}

int patch_undo_script(struct fix_context *context, json_t *entry, struct error *err)
{
    const char *id = json_get_text_or(entry, "id", "");
    char *copy = script_copy(context->undoing, id), *path = realpath(copy, NULL);
    int rc = path ? fix_execute(context, json_get_text_or(entry, "script", "its script"),
                                (const char *const[]){path, NULL}, err)
                  : 0;
    free(path);
    free(copy);
    return rc < 0 ? error_prefix(err, "patch %s", id) : 0;
}
