/* The files of the patch catalogue in the file store. This file removes those that the catalogue
 * has let go, and patch_import.h adds new ones.
 *
 * All checking, storing and removing is done by one pool with one thread, which keeps that work in
 * order and leaves the other pools to the rest of the controller. */
#ifndef PATCHSTORE_PATCH_STORE_H
#define PATCHSTORE_PATCH_STORE_H
#include "core/core.h"
#include "sys/file_store.h"
#include "sys/pool.h"

struct patch_keys;

/* Tells of the files that the history of changes names, as file_references_add() does. `add` is
 * called on the store's pool. */
struct history_files {
    int (*add)(void *context, json_t *referenced, struct error *err);
    void *context;
};

/* Borrows its arguments. */
struct patch_store *patch_store_new(struct core *core, struct file_store *files, struct pool *pool,
                                    const struct patch_keys *keys, struct history_files history);

/* Start no more work on the pool. The file store's own collection later takes what is left over. */
void patch_store_stop(struct patch_store *store);
void patch_store_free(struct patch_store *store); /* Its imports must have ended. */

struct core *patch_store_core(const struct patch_store *store);
const struct patch_keys *patch_store_keys(const struct patch_store *store); /* On any thread. */

/* Count an import as under way until its end. Fails if no key is trusted to sign patches, or if too
 * many imports are under way. */
int patch_store_begin_import(struct patch_store *store, struct error *err);
void patch_store_end_import(struct patch_store *store);

/* Give the job to the store's pool. Once the store is stopped, returns false instead. */
bool patch_store_submit(struct patch_store *store, struct job *job);

/* Soon remove the files with these hashes (an array, or NULL), unless a record or history still
 * names them. */
void patch_store_release(struct patch_store *store, json_t *hashes);

/* Once a plan_patch_change() is committed: release the files of the patches that it deleted, and
 * take their hashes out of its report. */
void patch_store_take_released(struct patch_store *store, json_t *report);

/* No file is removed between these two calls, which nest. They are for work that needs a file which
 * the catalogue does not name yet, or may cease to name. */
void patch_store_pause_removals(struct patch_store *store);
void patch_store_resume_removals(struct patch_store *store);
#endif
