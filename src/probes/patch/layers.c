/* Where patches overlap, each keeps what lay beneath it. So the file that a covered patch shows is
 * not on the host, but is the "previous" one of the next patch up. */
#include <stdlib.h>

#include "probes/patch/change.h"

static bool lists(json_t *record, const char *section, const char *path)
{
    return json_object_get(json_object_get(record, section), path) != NULL;
}

static char *place_shown(const struct patch_change *change, const char *path)
{
    const char *id, *next_up = NULL;
    json_t *record;
    json_object_foreach(change->records, id, record) {
        if (!change->old || record == change->old)
            break;
        if (lists(record, "files", path))
            next_up = id;
    }
    return next_up ? patch_previous_path(next_up, path) : xstrdup(path);
}

char *layers_claim(struct patch_change *change, const char *path, int64_t bytes, struct error *err)
{
    char *place = place_shown(change, path), *previous = patch_previous_path(change->id, path);
    if (transaction_plan_file(&change->transaction, place, bytes, err) < 0 ||
        (!lists(change->old, "files", path) &&
         transaction_plan_copy(&change->transaction, place, previous, err) < 0))
        xstrset(&place, NULL);
    free(previous);
    return place;
}

static bool others_own_folder(const struct patch_change *change, const char *path)
{
    const char *id;
    json_t *record;
    json_object_foreach(change->records, id, record) {
        if (record != change->old && lists(record, "folders", path))
            return true;
    }
    return false;
}

/* A folder that came with a patch belongs to each that uses it, and goes with the last. */
void layers_use_folder(struct patch_change *change, const char *path)
{
    if (transaction_makes_folder(&change->transaction, path) ||
        lists(change->old, "folders", path) || others_own_folder(change, path))
        json_put_flag(json_object_get(change->record, "folders"), path, true);
}

static int release_file(struct patch_change *change, const char *path, struct error *err)
{
    char *place = place_shown(change, path), *previous = patch_previous_path(change->id, path);
    int rc = transaction_plan_copy(&change->transaction, previous, place, err) < 0
                 ? -1
                 : transaction_plan_removal(&change->transaction, previous, err);
    free(place);
    free(previous);
    return rc;
}

int layers_release(struct patch_change *change, struct error *err)
{
    const char *path;
    json_t *value;
    json_object_foreach(json_object_get(change->old, "files"), path, value) {
        if (!lists(change->record, "files", path) && release_file(change, path, err) < 0)
            return -1;
    }
    json_object_foreach(json_object_get(change->old, "folders"), path, value) {
        if (!lists(change->record, "folders", path) && !others_own_folder(change, path))
            transaction_plan_pruning(&change->transaction, path);
    }
    return 0;
}
