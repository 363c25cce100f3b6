/* The files of the patch catalogue in the file store. This file removes those that the catalogue
 * has let go, and patch_import.h adds new ones.
 *
 * All checking, storing and removing is done by one pool with one thread, which keeps that work in
 * order and leaves the other pools to the rest of the controller. */
#ifndef PATCHSTORE_PATCH_STORE_H
#define PATCHSTORE_PATCH_STORE_H
#include "core/core.h"

struct patch_store {
    /* Borrowed. */
    struct core *core;
    struct file_store *files;
    struct pool *pool;
    const struct patch_keys *keys;

    size_t imports;   /* How many are under way. */
    size_t pauses;    /* How many callers keep files from being removed. */
    json_t *released; /* The hashes of the files that wait to be removed, or NULL. */
    bool stopping;    /* The pool may be gone. */
};

struct patch_store *patch_store_new(struct core *core, struct file_store *files, struct pool *pool,
                                    const struct patch_keys *keys);

/* Start no more work on the pool. The file store's own collection later takes what is left over. */
void patch_store_stop(struct patch_store *store);
void patch_store_free(struct patch_store *store); /* Its imports must have ended. */

/* Soon remove the files with these hashes (an array, or NULL), unless a record still names them. */
void patch_store_release(struct patch_store *store, json_t *hashes);

/* Once a plan_patch_change() is committed: release the files of the patches that it deleted, and
 * take their hashes out of its report. */
void patch_store_take_released(struct patch_store *store, json_t *report);

/* No file is removed between these two calls, which nest. They are for work that needs a file which
 * the catalogue does not name yet, or may cease to name. */
void patch_store_pause_removals(struct patch_store *store);
void patch_store_resume_removals(struct patch_store *store);
#endif
