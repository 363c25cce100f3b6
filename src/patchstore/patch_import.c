#include "patchstore/patch_import.h"

#include <stdlib.h>

#include "core/plan.h"
#include "patchfile/patch_file.h"
#include "patching/change.h"
#include "patching/patch_progress.h"
#include "sys/pool.h"

struct patch_import {
    struct patch_store *store;
    struct patch_import_owner owner;
    char *user;
    bool pauses_removals; /* It stores files that the catalogue does not name yet. */
    struct job job;
    struct write write;

    size_t count;
    struct file_draft **drafts; /* Each is NULL once it is stored. */
    json_t *names, *items;      /* One for each draft. */
    json_t *known_hashes;       /* One for each draft, if the catalogue has all these patches. */
    json_t *report;
    bool may_be_committed;
    bool failed;
    struct error err;
};

static void import_free(struct patch_import *import)
{
    json_decref(import->names);
    json_decref(import->items);
    json_decref(import->known_hashes);
    json_decref(import->report);
    free(import->drafts);
    free(import->user);
    free(import);
}

/* Of the files that were stored, those that the catalogue now names will stay. */
static void release_files(struct patch_import *import)
{
    json_t *hashes = json_array();
    for (size_t i = 0; !import->may_be_committed && i < import->count; i++) {
        json_t *sha256 = json_object_get(json_array_get(import->items, i), "sha256");
        if (sha256)
            json_array_append(hashes, sha256);
    }
    patch_store_release(import->store, hashes);
    patch_store_resume_removals(import->store);
    json_decref(hashes);
}

static void finish(struct job *job)
{
    struct patch_import *import = CONTAINER_OF(job, struct patch_import, job);
    patch_store_end_import(import->store);
    if (import->pauses_removals)
        release_files(import);
    import->owner.done(import->owner.context, import->failed ? NULL : import->report,
                       import->failed ? &import->err : NULL);
    import_free(import);
}

static int check_ready(struct patch_import *import)
{
    return import->owner.check_ready(import->owner.context, &import->err);
}

static void discard(struct job *job)
{
    struct patch_import *import = CONTAINER_OF(job, struct patch_import, job);
    for (size_t i = 0; i < import->count; i++)
        file_draft_abandon(import->drafts[i]);
}

static void submit(struct patch_import *import, void (*work)(struct job *),
                   void (*done)(struct job *))
{
    import->job = (struct job){.work = work, .done = done};
    if (patch_store_submit(import->store, &import->job))
        return;
    discard(&import->job);
    import->failed = check_ready(import) < 0;
    finish(&import->job);
}

static int plan(struct write *write, const struct core *core, struct change *change,
                struct error *err)
{
    struct patch_import *import = CONTAINER_OF(write, struct patch_import, write);
    struct patch_change asked = {.verb = PATCH_UPLOAD, .items = import->items, .dry_run = !change};
    json_set_ref(&import->report, NULL);
    return plan_patch_change(core, &asked, change, &import->report, err);
}

static void written(struct write *write, const struct error *err)
{
    struct patch_import *import = CONTAINER_OF(write, struct patch_import, write);
    import->failed = err != NULL;
    if (err)
        import->err = *err;
    /* Unless the plan was refused, a commit that has failed may yet prove to have been made. */
    import->may_be_committed = err && err->kind != ERROR_CONFLICT;
    finish(&import->job);
}

static void commit(struct job *job)
{
    struct patch_import *import = CONTAINER_OF(job, struct patch_import, job);
    struct core *core = patch_store_core(import->store);
    import->write = (struct write){.user = import->user, .plan = plan, .done = written};
    import->failed = import->failed || check_ready(import) < 0 ||
                     writer_submit(core, &import->write, &import->err) < 0;
    if (import->failed)
        finish(job);
}

static int store_one(struct patch_import *import, size_t i, const char *expected)
{
    struct digest name;
    int rc = file_draft_finish(import->drafts[i], expected, &name, &import->err);
    import->drafts[i] = NULL;
    if (rc == 0)
        json_put_text(json_array_get(import->items, i), "sha256", name.hex);
    return rc;
}

static void store_new(struct job *job)
{
    struct patch_import *import = CONTAINER_OF(job, struct patch_import, job);
    for (size_t i = 0; !import->failed && i < import->count; i++)
        import->failed = store_one(import, i, NULL) < 0;
    discard(job);
}

/* The very file that the catalogue names is stored again, which mends a lost or damaged one. */
static void store_again(struct job *job)
{
    struct patch_import *import = CONTAINER_OF(job, struct patch_import, job);
    for (size_t i = 0; !import->failed && i < import->count; i++) {
        const char *known = json_string_value(json_array_get(import->known_hashes, i));
        import->failed = store_one(import, i, known) < 0 && import->err.kind != ERROR_INVALID;
    }
    discard(job);
}

/* The pool gets copies, since the catalogue belongs to the loop. */
static json_t *copy_known_hashes(json_t *catalogue, json_t *items)
{
    json_t *hashes = json_array();
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *known = json_object_get(catalogue, json_get_text(json_array_get(items, i), "id"));
        json_array_append_new(hashes, json_text(json_get_text(known, "sha256")));
    }
    return hashes;
}

static void checked(struct job *job)
{
    struct patch_import *import = CONTAINER_OF(job, struct patch_import, job);
    const struct core *core = patch_store_core(import->store);
    if (import->failed || !import->owner.still_wants(import->owner.context) ||
        plan(&import->write, core, NULL, &import->err) < 0) {
        import->failed = true;
        submit(import, discard, finish);
    } else if (json_get_flag(import->report, "changed")) {
        import->pauses_removals = true;
        patch_store_pause_removals(import->store);
        submit(import, store_new, commit);
    } else {
        import->known_hashes =
            copy_known_hashes(patching_catalogue(core_fleet(core)), import->items);
        submit(import, store_again, finish);
    }
}

static int check_one(struct patch_import *import, size_t i, struct error *err)
{
    const struct file_draft *draft = import->drafts[i];
    json_t *item = patch_file_check(file_draft_fd(draft), patch_store_keys(import->store), err);
    if (!item && import->count > 1)
        error_prefix(err, "nothing was uploaded, because of %.200s",
                     json_string_value(json_array_get(import->names, i)));
    if (!item)
        return -1;
    json_put_int(item, "size", (int64_t)file_draft_length(draft));
    json_array_append_new(import->items, item);
    return 0;
}

static void check(struct job *job)
{
    struct patch_import *import = CONTAINER_OF(job, struct patch_import, job);
    for (size_t i = 0; !import->failed && i < import->count; i++)
        import->failed = check_one(import, i, &import->err) < 0;
}

struct patch_import *patch_import_new(struct patch_store *store, const char *user,
                                      const struct patch_import_owner *owner, struct error *err)
{
    if (patch_store_begin_import(store, err) < 0)
        return NULL;
    struct patch_import *import = NEW(struct patch_import);
    *import = (struct patch_import){
        .store = store, .owner = *owner, .user = xstrdup(user), .items = json_array()};
    return import;
}

void patch_import_run(struct patch_import *import, struct file_draft *const *drafts, size_t count,
                      json_t *names)
{
    import->drafts = xcalloc(count, sizeof(struct file_draft *));
    for (; import->count < count; import->count++)
        import->drafts[import->count] = drafts[import->count];
    import->names = json_incref(names);
    submit(import, check, checked);
}

void patch_import_cancel(struct patch_import *import)
{
    patch_store_end_import(import->store);
    import_free(import);
}
