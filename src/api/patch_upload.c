/* An upload's stages: receive, check, try it on the catalogue, store, commit, answer. */
#include <stdlib.h>

#include "api/patch_files.h"
#include "api/patching.h"
#include "api/upload.h"
#include "patchfile/patch_file.h"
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

    struct file_draft *draft;
    json_t *item, *report;
    char *known_sha256; /* If the catalogue has this content already. */
    bool failed;
    struct error err;
};

static void upload_free(struct patch_upload *upload)
{
    json_decref(upload->item);
    json_decref(upload->report);
    free(upload->known_sha256);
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
    /* After any other failure the commit may yet prove to have been made. */
    bool refused = upload->failed && upload->err.kind == ERROR_CONFLICT;
    bool spare = refused || (!upload->failed && !json_get_flag(upload->report, "changed"));
    json_t *hashes = json_pack("[O*]", spare ? json_object_get(upload->item, "sha256") : NULL);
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
        answer_with(&out, route->upload_view ? route->upload_view(upload->report)
                                             : json_incref(upload->report));
        http_reply(upload->exchange, 200, "application/json", &out);
    }
}

static void submit(struct patch_upload *upload, void (*work)(struct job *),
                   void (*done)(struct job *))
{
    upload->job = (struct job){.work = work, .done = done};
    if (!upload->api->stopping) { /* If it is, the pool may be gone. */
        pool_submit(upload->api->config.patch_pool, &upload->job);
        return;
    }
    file_draft_abandon(upload->draft);
    upload->failed = api_check_ready(upload->api, &upload->err) < 0;
    finish(&upload->job);
}

static int plan(struct write *write, const struct core *core, struct change *change,
                struct error *err)
{
    struct patch_upload *upload = CONTAINER_OF(write, struct patch_upload, write);
    struct patch_change asked = {.verb = PATCH_UPLOAD, .item = upload->item, .dry_run = !change};
    json_hold(&upload->report, NULL);
    return plan_patch_change(core, &asked, change, &upload->report, err);
}

static void written(struct write *write, const struct error *err)
{
    struct patch_upload *upload = CONTAINER_OF(write, struct patch_upload, write);
    upload->failed = err != NULL;
    if (err)
        upload->err = *err;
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

static void store(struct job *job)
{
    struct patch_upload *upload = CONTAINER_OF(job, struct patch_upload, job);
    struct digest name;
    upload->failed = file_draft_finish(upload->draft, NULL, &name, &upload->err) < 0;
    json_put_text(upload->item, "sha256", name.hex);
}

/* The very file that the catalogue names is stored again, which mends a lost or damaged one. */
static void restore(struct job *job)
{
    struct patch_upload *upload = CONTAINER_OF(job, struct patch_upload, job);
    struct digest name;
    upload->failed =
        file_draft_finish(upload->draft, upload->known_sha256, &name, &upload->err) < 0 &&
        upload->err.kind != ERROR_INVALID;
}

static void discard(struct job *job)
{
    file_draft_abandon(CONTAINER_OF(job, struct patch_upload, job)->draft);
}

static void checked(struct job *job)
{
    struct patch_upload *upload = CONTAINER_OF(job, struct patch_upload, job);
    struct api *api = upload->api;
    const struct entry *user;
    /* A body can take hours, in which its sender may have been deleted. */
    if (!upload->item || !upload->exchange ||
        !api_authorize(api, upload->exchange, upload->route, &user) ||
        plan(&upload->write, api->config.core, NULL, &upload->err) < 0) {
        upload->failed = true;
        submit(upload, discard, finish);
    } else if (json_get_flag(upload->report, "changed")) {
        upload->adds_file = true;
        api->patches.adding++;
        submit(upload, store, commit);
    } else {
        json_t *known = json_object_get(patching_catalogue(&api->config.core->fleet),
                                        json_get_text(upload->item, "id"));
        upload->known_sha256 = xstrdup(json_get_text(known, "sha256"));
        submit(upload, restore, finish);
    }
}

static void check(struct job *job)
{
    struct patch_upload *upload = CONTAINER_OF(job, struct patch_upload, job);
    upload->item = patch_file_check(file_draft_fd(upload->draft), upload->api->config.patch_keys,
                                    &upload->err);
    if (upload->item)
        json_put_int(upload->item, "size", (int64_t)file_draft_length(upload->draft));
}

static void on_received(void *context, struct file_draft *draft)
{
    struct patch_upload *upload = context;
    upload->draft = draft;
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
                                    .user = xstrdup(request->user)};
    upload_to_draft(
        api, request->exchange,
        &(struct draft_taker){on_received, on_ended, upload, request->route->upload_part});
}
