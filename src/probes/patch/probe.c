#include "probes/patch/probe.h"

#include <stdlib.h>

#include "probes/package/dpkg.h"
#include "probes/patch/damage.h"
#include "probes/patch/records.h"
#include "sys/file.h"

/* A path is watched only while this many marks are free, which leaves room for about 230 files,
 * newest patch first. Drift in the rest shows at the check's interval. */
#define MARKS_FOR_ONE_PATH 32

static void set_state(json_t *patches, const char *id, const char *state)
{
    if (!json_object_get(patches, id))
        json_put(patches, id, json_object());
    json_put_text(json_object_get(patches, id), "state", state);
}

/* States are set from the mildest to the worst, each replacing the one before. */
static json_t *make_facts(json_t *records, json_t *awaiting, json_t *damage, const char *partial_id)
{
    json_t *patches = json_object(), *value;
    const char *id;
    json_object_foreach(records, id, value) {
        json_put(patches, id,
                 json_pack("{ss ss*}", "state", "installed", "content",
                           json_get_text(value, "content")));
    }
    json_object_foreach(awaiting, id, value)
        set_state(patches, id, "awaiting-reboot");
    json_object_foreach(damage, id, value) {
        set_state(patches, id, "damaged");
        json_object_set(json_object_get(patches, id), "detail", value);
    }
    if (partial_id)
        set_state(patches, partial_id, "partial");
    return json_pack("{ss so}", "payload", "muster", "patches", patches);
}

/* The journal is read after the records: a record that is not final is then seen with it. */
json_t *patch_look(const struct probe_context *context, json_t *input, struct error *err)
{
    (void)input;
    const struct root *root = &context->root;
    json_t *records = patch_records_load(root, err);
    char *partial_id = NULL;
    int rc = records ? journal_read_id(root, &patch_journal, &partial_id, err) : -1;
    json_t *awaiting = rc == 0 ? patches_awaiting_reboot(root, err) : NULL;
    json_t *damage = awaiting ? patch_find_damage(context, records, err) : NULL;
    json_t *facts = damage ? make_facts(records, awaiting, damage, partial_id) : NULL;
    json_decref(damage);
    json_decref(awaiting);
    free(partial_id);
    json_decref(records);
    return facts;
}

/* A large patch is no fault to warn of: the rest of it is audited at the check's interval. */
static void watch_if_room(struct watch_list *watches, const char *path)
{
    if (!watches->failure &&
        json_array_size(watches->marks) + MARKS_FOR_ONE_PATH < WATCH_LIST_MARKS_MAX)
        watch_list_add(watches, path);
}

static void watch_patch(const char *id, json_t *record, struct watch_list *watches)
{
    char *record_path = patch_record_path(id, "record.json");
    watch_if_room(watches, record_path);
    free(record_path);
    if (json_object_size(json_object_get(record, "packages")) > 0)
        watch_if_room(watches, DPKG_STATUS);

    const char *path;
    json_t *file;
    json_object_foreach(json_object_get(record, "files"), path, file)
        watch_if_room(watches, path);
}

void patch_watch(json_t *input, struct watch_list *watches)
{
    (void)input;
    watch_list_add(watches, PATCH_JOURNAL);
    struct error reported_by_look;
    json_t *awaiting = patches_awaiting_reboot(watches->root, &reported_by_look);
    if (json_object_size(awaiting) > 0)
        watch_list_add(watches, BOOT_ID_PATH);
    json_decref(awaiting);

    json_t *records = patch_records_load(watches->root, &reported_by_look), *record;
    const char *id;
    json_object_foreach(records, id, record)
        watch_patch(id, record, watches);
    json_decref(records);
}
