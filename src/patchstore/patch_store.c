#include "patchstore/patch_store.h"

#include <stdlib.h>

#include "patchfile/patch_file.h"

/* Each import keeps its drafts on disk while it waits for the one thread that checks them. A
 * further one is refused, to be tried again. */
#define IMPORTS_MAX 4

#define NO_KEY                                                                                 \
    "no key is trusted to sign patches. Make one with `openssl genrsa -out signing.pem 3072` " \
    "and `openssl pkey -in signing.pem -pubout -out signing.pub`, start musterd with "         \
    "--patch-key signing.pub, and sign with `muster patch build --key signing.pem`"

struct patch_store {
    /* Borrowed. */
    struct core *core;
    struct file_store *files;
    struct pool *pool;
    const struct patch_keys *keys;
    struct history_files history;

    size_t imports;   /* How many are under way. */
    size_t pauses;    /* How many callers keep files from being removed. */
    json_t *released; /* The hashes of the files that wait to be removed, or NULL. */
    bool stopping;    /* The pool may be gone. */
};

struct patch_removal {
    struct job job;
    struct file_store *files;
    struct history_files history;
    json_t *hashes, *records;
};

/* If history cannot be read, the files are left to the file store's own collection. */
static void remove_unreferenced(struct job *job)
{
    struct patch_removal *removal = CONTAINER_OF(job, struct patch_removal, job);
    json_t *referenced = json_object();
    file_references_add(referenced, removal->records);
    struct error ignored;
    int rc = removal->history.add(removal->history.context, referenced, &ignored);
    for (size_t i = 0; rc == 0 && i < json_array_size(removal->hashes); i++) {
        const char *sha256 = json_string_value(json_array_get(removal->hashes, i));
        if (!json_object_get(referenced, sha256))
            file_store_remove(removal->files, sha256);
    }
    json_decref(referenced);
}

static void removal_free(struct job *job)
{
    struct patch_removal *removal = CONTAINER_OF(job, struct patch_removal, job);
    json_decref(removal->hashes);
    json_decref(removal->records);
    free(removal);
}

void patch_store_release(struct patch_store *store, json_t *hashes)
{
    if (!store->released)
        store->released = json_array();
    json_array_extend(store->released, hashes);
    if (store->pauses > 0 || store->stopping || json_array_size(store->released) == 0)
        return;
    struct patch_removal *removal = NEW(struct patch_removal);
    *removal =
        (struct patch_removal){.job = {.work = remove_unreferenced, .done = removal_free},
                               .files = store->files,
                               .history = store->history,
                               .hashes = store->released,
                               .records = fleet_records_naming_files(core_fleet(store->core))};
    store->released = NULL;
    pool_submit(store->pool, &removal->job);
}

void patch_store_take_released(struct patch_store *store, json_t *report)
{
    patch_store_release(store, json_object_get(report, "released"));
    json_object_del(report, "released");
}

void patch_store_pause_removals(struct patch_store *store)
{
    store->pauses++;
}

void patch_store_resume_removals(struct patch_store *store)
{
    store->pauses--;
    patch_store_release(store, NULL);
}

struct core *patch_store_core(const struct patch_store *store)
{
    return store->core;
}

const struct patch_keys *patch_store_keys(const struct patch_store *store)
{
    return store->keys;
}

int patch_store_begin_import(struct patch_store *store, struct error *err)
{
    if (store->keys->count == 0)
        return error_as(err, ERROR_CONFLICT, NO_KEY);
    if (store->imports == IMPORTS_MAX)
        return error_as(err, ERROR_UNAVAILABLE,
                        "%d patches are being uploaded already; try again when one has ended",
                        IMPORTS_MAX);
    store->imports++;
    return 0;
}

void patch_store_end_import(struct patch_store *store)
{
    store->imports--;
}

bool patch_store_submit(struct patch_store *store, struct job *job)
{
    if (store->stopping)
        return false;
    pool_submit(store->pool, job);
    return true;
}

struct patch_store *patch_store_new(struct core *core, struct file_store *files, struct pool *pool,
                                    const struct patch_keys *keys, struct history_files history)
{
    struct patch_store *store = NEW(struct patch_store);
    *store = (struct patch_store){
        .core = core, .files = files, .pool = pool, .keys = keys, .history = history};
    return store;
}

void patch_store_stop(struct patch_store *store)
{
    store->stopping = true;
}

void patch_store_free(struct patch_store *store)
{
    json_decref(store->released);
    free(store);
}
