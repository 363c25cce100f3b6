#include "api/resources/patch_upload.h"

#include <stdlib.h>

#include "api/frame/access.h"
#include "api/frame/upload.h"
#include "api/resources/resources.h"
#include "patchstore/patch_import.h"

/* An upload lasts until both its exchange and its import have ended. */
struct patch_upload {
    struct api *api;
    const struct route *route;
    const struct patch_upload_form *form; /* Or NULL. */
    struct http_exchange *exchange;       /* NULL once the exchange has ended. */
    struct patch_import *import;          /* NULL once the import has ended. */
    bool received;
    json_t *part_names;
};

static void upload_free(struct patch_upload *upload)
{
    json_decref(upload->part_names);
    free(upload);
}

static int check_ready(void *context, struct error *err)
{
    const struct patch_upload *upload = context;
    return api_check_ready(upload->api, err);
}

/* A body can take hours, in which its sender may have been deleted. */
static bool is_still_authorized(void *context)
{
    const struct patch_upload *upload = context;
    const struct entry *user;
    return upload->exchange && api_authorize(upload->api, upload->exchange, upload->route, &user);
}

static void reply(const struct patch_upload *upload, json_t *report)
{
    struct buf out = {0};
    if (upload->form)
        json_object_set(report, "files", upload->part_names);
    answer_with(&out, upload->form ? upload->form->view(report) : json_incref(report));
    http_reply(upload->exchange, 200, "application/json", &out);
}

static void on_imported(void *context, json_t *report, const struct error *err)
{
    struct patch_upload *upload = context;
    upload->import = NULL;
    if (!upload->exchange)
        upload_free(upload);
    else if (err)
        api_reply_error(upload->exchange, err);
    else
        reply(upload, report);
}

static int on_part(void *context, const char *name, struct error *err)
{
    struct patch_upload *upload = context;
    if (upload->form->check_part(name, json_array_size(upload->part_names), err) < 0)
        return -1;
    json_array_append_new(upload->part_names, json_text(name));
    return 0;
}

static void on_received(void *context, struct file_draft *const *drafts, size_t count)
{
    struct patch_upload *upload = context;
    upload->received = true;
    patch_import_run(upload->import, drafts, count, upload->part_names);
}

static void on_ended(void *context)
{
    struct patch_upload *upload = context;
    upload->exchange = NULL;
    if (!upload->received)
        patch_import_cancel(upload->import);
    if (!upload->received || !upload->import)
        upload_free(upload);
}

void patch_upload_start(struct request *request, const struct patch_upload_form *form)
{
    struct error err;
    struct patch_upload *upload = NEW(struct patch_upload);
    const struct patch_import_owner owner = {.check_ready = check_ready,
                                             .still_wants = is_still_authorized,
                                             .done = on_imported,
                                             .context = upload};
    *upload = (struct patch_upload){
        .api = request->api,
        .route = request->route,
        .form = form,
        .exchange = request->exchange,
        .import =
            patch_import_new(request->api->resources->patch_store, request->user, &owner, &err),
        .part_names = json_array(),
    };
    if (!upload->import) {
        api_reply_error(request->exchange, &err);
        upload_free(upload);
        return;
    }
    const struct draft_receiver receiver = {.part = form ? on_part : NULL,
                                            .received = on_received,
                                            .ended = on_ended,
                                            .context = upload};
    upload_to_draft(request->api, request->exchange, &receiver);
}
