#include <stdlib.h>

#include "api/resources/patch_upload.h"
#include "sys/file_store.h"

struct removal {
    struct job job;
    struct file_store *store;
    json_t *hashes, *records;
};

static void remove_unpinned(struct job *job)
{
    struct removal *removal = CONTAINER_OF(job, struct removal, job);
    json_t *pins = json_object();
    file_pins_add(pins, removal->records);
    for (size_t i = 0; i < json_array_size(removal->hashes); i++) {
        const char *sha256 = json_string_value(json_array_get(removal->hashes, i));
        if (!json_object_get(pins, sha256))
            file_store_remove(removal->store, sha256);
    }
    json_decref(pins);
}

static void removal_free(struct job *job)
{
    struct removal *removal = CONTAINER_OF(job, struct removal, job);
    json_decref(removal->hashes);
    json_decref(removal->records);
    free(removal);
}

void patch_files_release(struct api *api, json_t *hashes)
{
    if (!api->patches.released)
        api->patches.released = json_array();
    json_array_extend(api->patches.released, hashes);
    /* An upload that has stored its file and not yet committed it may need one of these, and so
     * may a backup. Each calls again when it ends. What a stop leaves over goes with the store's
     * own collection. */
    if (api->patches.adding > 0 || api->backing_up || api->stopping ||
        json_array_size(api->patches.released) == 0)
        return;
    struct removal *removal = NEW(struct removal);
    *removal = (struct removal){.job = {.work = remove_unpinned, .done = removal_free},
                                .store = api->config.files,
                                .hashes = api->patches.released,
                                .records = fleet_pinning_records(&api->config.core->fleet)};
    api->patches.released = NULL;
    pool_submit(api->config.patch_pool, &removal->job);
}
