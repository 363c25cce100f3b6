#include "probes/patch/layers.h"

#include <stdlib.h>

#include "probes/patch/records.h"

struct patch_layers {
    struct file_plan *plan;
    const char *id;
    json_t *records; /* Of all patches, before the change. */
    json_t *old;     /* This patch's among them, or NULL. */
    json_t *record;  /* Its new one. */
};

/* A patch that is installed again keeps its place among the layers. */
struct patch_layers *layers_new(struct file_plan *plan, json_t *records, const char *id,
                                const char *content)
{
    json_t *old = json_object_get(records, id);
    json_t *top = json_object_iter_value(json_object_iter(records));
    int64_t rank = json_get_int(old, "rank", json_get_int(top, "rank", 0) + 1);
    json_t *record = json_pack("{ss ss* sI s{} s{} s{}}", "id", id, "content", content, "rank",
                               (json_int_t)rank, "files", "folders", "packages");
    struct patch_layers *layers = NEW(struct patch_layers);
    *layers = (struct patch_layers){plan, id, records, old, record};
    return layers;
}

void layers_free(struct patch_layers *layers)
{
    json_decref(layers->record);
    free(layers);
}

json_t *layers_record(const struct patch_layers *layers)
{
    return layers->record;
}

static bool lists(json_t *record, const char *section, const char *path)
{
    return json_object_get(json_object_get(record, section), path) != NULL;
}

static char *place_shown(const struct patch_layers *layers, const char *path)
{
    const char *id, *next_up = NULL;
    json_t *record;
    json_object_foreach(layers->records, id, record) {
        if (!layers->old || record == layers->old)
            break;
        if (lists(record, "files", path))
            next_up = id;
    }
    return next_up ? patch_previous_path(next_up, path) : xstrdup(path);
}

char *layers_claim(struct patch_layers *layers, const char *path, json_t *file, int64_t bytes,
                   struct error *err)
{
    char *place = place_shown(layers, path), *previous = patch_previous_path(layers->id, path);
    if (file_plan_add_file(layers->plan, place, bytes, err) < 0 ||
        (!lists(layers->old, "files", path) &&
         file_plan_add_copy(layers->plan, place, previous, err) < 0))
        xstrset(&place, NULL);
    else
        json_object_set(json_object_get(layers->record, "files"), path, file);
    free(previous);
    return place;
}

static bool others_own_folder(const struct patch_layers *layers, const char *path)
{
    const char *id;
    json_t *record;
    json_object_foreach(layers->records, id, record) {
        if (record != layers->old && lists(record, "folders", path))
            return true;
    }
    return false;
}

/* A folder that came with a patch belongs to each that uses it, and goes with the last. */
void layers_use_folder(struct patch_layers *layers, const char *path)
{
    if (file_plan_makes_folder(layers->plan, path) || lists(layers->old, "folders", path) ||
        others_own_folder(layers, path))
        json_put_flag(json_object_get(layers->record, "folders"), path, true);
}

static int release_file(struct patch_layers *layers, const char *path, struct error *err)
{
    char *place = place_shown(layers, path), *previous = patch_previous_path(layers->id, path);
    int rc = file_plan_add_copy(layers->plan, previous, place, err) < 0
                 ? -1
                 : file_plan_add_removal(layers->plan, previous, err);
    free(place);
    free(previous);
    return rc;
}

int layers_release(struct patch_layers *layers, struct error *err)
{
    const char *path;
    json_t *value;
    json_object_foreach(json_object_get(layers->old, "files"), path, value) {
        if (!lists(layers->record, "files", path) && release_file(layers, path, err) < 0)
            return -1;
    }
    json_object_foreach(json_object_get(layers->old, "folders"), path, value) {
        if (!lists(layers->record, "folders", path) && !others_own_folder(layers, path))
            file_plan_add_pruning(layers->plan, path);
    }
    return 0;
}
