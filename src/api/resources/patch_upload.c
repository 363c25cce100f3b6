/* An upload's stages: receive, check, try it on the catalogue, store, commit, answer. Its files go
 * through each stage together, so that the catalogue takes all of them or none. */
#include <stdlib.h>

#include "api/frame/upload.h"
#include "api/resources/patch_upload.h"
#include "patchfile/patch_file.h"
#include "patching/change.h"
#include "sys/file_store.h"

#define NO_KEY                                                                                 \
    "no key is trusted to sign patches. Make one with `openssl genrsa -out signing.pem 3072` " \
    "and `openssl pkey -in signing.pem -pubout -out signing.pub`, start musterd with "         \
    "--patch-key signing.pub, and sign with `muster patch build --key signing.pem`"

struct patch_upload {
    struct api *api;
    const struct route *route;
    struct http_exchange *exchange; /* NULL once that has ended. */
    char *user;
    bool received;
    bool busy;      /* The pool or the writer has it. */
    bool adds_file; /* It counts in api->patches.adding. */
    struct job job;
    struct write write;

    size_t count;
    struct file_draft *drafts[UPLOAD_FILES_MAX]; /* Each is NULL once it is stored. */
    json_t *names, *items;                       /* One for each draft; only a form has names. */
    json_t *known_hashes;                        /* Likewise, if the catalogue has them all. */
    json_t *report;
    bool may_be_committed;
    bool failed;
    struct error err;
};

static void upload_free(struct patch_upload *upload)
{
    json_decref(upload->names);
    json_decref(upload->items);
    json_decref(upload->known_hashes);
    json_decref(upload->report);
    free(upload->user);
    free(upload);
}

static void leave_count(struct patch_upload *upload)
{
    struct api *api = upload->api;
    api->patches.uploads--;
    if (!upload->adds_file)
        return;
    api->patches.adding--;
    /* Of the files stored, those that the catalogue names will stay. */
    json_t *hashes = json_array();
    for (size_t i = 0; !upload->may_be_committed && i < upload->count; i++) {
        json_t *sha256 = json_object_get(json_array_get(upload->items, i), "sha256");
        if (sha256)
            json_array_append(hashes, sha256);
    }
    patch_files_release(api, hashes);
    json_decref(hashes);
}

static void finish(struct job *job)
{
    struct patch_upload *upload = CONTAINER_OF(job, struct patch_upload, job);
    upload->busy = false;
    leave_count(upload);
    struct buf out = {0};
    if (!upload->exchange) {
        upload_free(upload);
    } else if (upload->failed) {
        api_reply_error(upload->exchange, &upload->err);
    } else {
        const struct route *route = upload->route;
        if (route->upload_part)
            json_object_set(upload->report, "files", upload->names);
        answer_with(&out, route->upload_view ? route->upload_view(upload->report)
                                             : json_incref(upload->report));
        http_reply(upload->exchange, 200, "application/json", &out);
    }
}

static void discard(struct job *job)
{
    struct patch_upload *upload = CONTAINER_OF(job, struct patch_upload, job);
    for (size_t i = 0; i < upload->count; i++)
        file_draft_abandon(upload->drafts[i]);
}

static void submit(struct patch_upload *upload, void (*work)(struct job *),
                   void (*done)(struct job *))
{
    upload->job = (struct job){.work = work, .done = done};
    if (!upload->api->stopping) { /* If it is, the pool may be gone. */
        pool_submit(upload->api->config.patch_pool, &upload->job);
        return;
    }
    discard(&upload->job);
    upload->failed = api_check_ready(upload->api, &upload->err) < 0;
    finish(&upload->job);
}

static int plan(struct write *write, const struct core *core, struct change *change,
                struct error *err)
{
    struct patch_upload *upload = CONTAINER_OF(write, struct patch_upload, write);
    struct patch_change asked = {.verb = PATCH_UPLOAD, .items = upload->items, .dry_run = !change};
    json_hold(&upload->report, NULL);
    return plan_patch_change(core, &asked, change, &upload->report, err);
}

static void written(struct write *write, const struct error *err)
{
    struct patch_upload *upload = CONTAINER_OF(write, struct patch_upload, write);
    upload->failed = err != NULL;
    if (err)
        upload->err = *err;
    /* Unless the plan was refused, a commit that has failed may yet prove to have been made. */
    upload->may_be_committed = err && err->kind != ERROR_CONFLICT;
    finish(&upload->job);
}

static void commit(struct job *job)
{
    struct patch_upload *upload = CONTAINER_OF(job, struct patch_upload, job);
    upload->write = (struct write){.user = upload->user, .plan = plan, .done = written};
    upload->failed = upload->failed || api_check_ready(upload->api, &upload->err) < 0 ||
                     writer_submit(upload->api->config.core, &upload->write, &upload->err) < 0;
    if (upload->failed)
        finish(job);
}

static int store_one(struct patch_upload *upload, size_t i, const char *expected)
{
    struct digest name;
    int rc = file_draft_finish(upload->drafts[i], expected, &name, &upload->err);
    upload->drafts[i] = NULL;
    if (rc == 0)
        json_put_text(json_array_get(upload->items, i), "sha256", name.hex);
    return rc;
}

static void store(struct job *job)
{
    struct patch_upload *upload = CONTAINER_OF(job, struct patch_upload, job);
    for (size_t i = 0; !upload->failed && i < upload->count; i++)
        upload->failed = store_one(upload, i, NULL) < 0;
    discard(job);
}

/* The very file that the catalogue names is stored again, which mends a lost or damaged one. */
static void restore(struct job *job)
{
    struct patch_upload *upload = CONTAINER_OF(job, struct patch_upload, job);
    for (size_t i = 0; !upload->failed && i < upload->count; i++) {
        const char *known = json_string_value(json_array_get(upload->known_hashes, i));
        upload->failed = store_one(upload, i, known) < 0 && upload->err.kind != ERROR_INVALID;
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
    struct patch_upload *upload = CONTAINER_OF(job, struct patch_upload, job);
    struct api *api = upload->api;
    const struct entry *user;
    /* A body can take hours, in which its sender may have been deleted. */
    if (upload->failed || !upload->exchange ||
        !api_authorize(api, upload->exchange, upload->route, &user) ||
        plan(&upload->write, api->config.core, NULL, &upload->err) < 0) {
        upload->failed = true;
        submit(upload, discard, finish);
    } else if (json_get_flag(upload->report, "changed")) {
        upload->adds_file = true;
        api->patches.adding++;
        submit(upload, store, commit);
    } else {
        upload->known_hashes =
            copy_known_hashes(patching_catalogue(&api->config.core->fleet), upload->items);
        submit(upload, restore, finish);
    }
}

static int check_one(struct patch_upload *upload, size_t i, struct error *err)
{
    const struct file_draft *draft = upload->drafts[i];
    json_t *item = patch_file_check(file_draft_fd(draft), upload->api->config.patch_keys, err);
    if (!item && upload->count > 1)
        error_prefix(err, "nothing was uploaded, because of %.200s",
                     json_string_value(json_array_get(upload->names, i)));
    if (!item)
        return -1;
    json_put_int(item, "size", (int64_t)file_draft_length(draft));
    json_array_append_new(upload->items, item);
    return 0;
}

static void check(struct job *job)
{
    struct patch_upload *upload = CONTAINER_OF(job, struct patch_upload, job);
    for (size_t i = 0; !upload->failed && i < upload->count; i++)
        upload->failed = check_one(upload, i, &upload->err) < 0;
}

static int on_part(void *context, const char *name, struct error *err)
{
    struct patch_upload *upload = context;
    if (upload->route->upload_part(name, json_array_size(upload->names), err) < 0)
        return -1;
    json_array_append_new(upload->names, json_text(name));
    return 0;
}

static void on_received(void *context, struct file_draft *const *drafts, size_t count)
{
    struct patch_upload *upload = context;
    for (; upload->count < count; upload->count++)
        upload->drafts[upload->count] = drafts[upload->count];
    upload->received = upload->busy = true;
    submit(upload, check, checked);
}

static void on_ended(void *context)
{
    struct patch_upload *upload = context;
    upload->exchange = NULL;
    if (!upload->received)
        leave_count(upload);
    if (!upload->busy)
        upload_free(upload);
}

void patch_upload_start(struct request *request)
{
    struct api *api = request->api;
    if (api->config.patch_keys->count == 0) {
        http_refuse(request->exchange, 409, NO_KEY);
        return;
    }
    if (api->patches.uploads == PATCH_UPLOADS_MAX) {
        http_refuse(request->exchange, 503,
                    "%d patches are being uploaded already; try again when one has ended",
                    PATCH_UPLOADS_MAX);
        return;
    }
    api->patches.uploads++;
    struct patch_upload *upload = NEW(struct patch_upload);
    *upload = (struct patch_upload){.api = api,
                                    .route = request->route,
                                    .exchange = request->exchange,
                                    .user = xstrdup(request->user),
                                    .names = json_array(),
                                    .items = json_array()};
    const struct draft_taker taker = {.part = request->route->upload_part ? on_part : NULL,
                                      .received = on_received,
                                      .ended = on_ended,
                                      .context = upload};
    upload_to_draft(api, request->exchange, &taker);
}
