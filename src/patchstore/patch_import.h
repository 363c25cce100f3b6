/* Takes uploaded patch files into the catalogue. The stages are: check each file, try the change on
 * the catalogue, store the files, commit. The files go through each stage together, so that the
 * catalogue takes all of them or none. Until they are stored they are only drafts. */
#ifndef PATCHSTORE_PATCH_IMPORT_H
#define PATCHSTORE_PATCH_IMPORT_H
#include "patchstore/patch_store.h"
#include "sys/file_store.h"

/* The one who waits for an import. Each function is called on the loop. */
struct patch_import_owner {
    /* Fails if the controller can take no change just now. It must, once the store is stopped. */
    int (*check_ready)(void *context, struct error *err);

    /* Asked once the files have passed their check. If it says no, they are dropped. */
    bool (*still_wants)(void *context);

    /* The end of patch_import_run(): either the report of plan_patch_change(), borrowed, or the
     * error. The import then frees itself. */
    void (*done)(void *context, json_t *report, const struct error *err);
    void *context;
};

/* Reserve a place for an import, before its files arrive. Returns NULL if no key is trusted or too
 * many imports are under way. Exactly one of the two calls below must follow. */
struct patch_import *patch_import_new(struct patch_store *store, const char *user,
                                      const struct patch_import_owner *owner, struct error *err);

/* Takes over the drafts, though not their array. `names` is an array that names them for errors;
 * it may be empty if there is only one draft. The owner's `done` may be called before this returns.
 */
void patch_import_run(struct patch_import *import, struct file_draft *const *drafts, size_t count,
                      json_t *names);
void patch_import_cancel(struct patch_import *import);
#endif
