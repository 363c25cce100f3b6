#include "api/api.h"

#include <stdlib.h>

#include "api/event_log/stream.h"
#include "api/frame/list_memo.h"
#include "api/frame/listener.h"
#include "api/frame/request.h"
#include "api/resources/resources.h"
#include "api/resources/sign_in.h"
#include "patchstore/patch_store.h"

static struct resources *resources_new(const struct api_config *config)
{
    struct resources *resources = NEW(struct resources);
    *resources = (struct resources){
        .config = *config,
        .archive = {config->archive_pool, config->archive_read, config->context},
        .history = {config->archive_pool, config->history_read, config->context},
        .streams = event_streams_new(&resources->archive),
        .sign_in = sign_in_new(),
        .patch_store =
            patch_store_new(config->core, config->files, config->patch_pool, config->patch_keys,
                            (struct history_files){config->history_add_files, config->context}),
    };
    return resources;
}

static void resources_free(struct resources *resources)
{
    json_decref(resources->archive_totals);
    event_streams_free(resources->streams);
    sign_in_free(resources->sign_in);
    patch_store_free(resources->patch_store);
    free(resources);
}

struct api *api_new(const struct api_config *config)
{
    struct api *api = NEW(struct api);
    *api = (struct api){
        .loop = config->loop,
        .core = config->core,
        .pool = config->pool,
        .files = config->files,
        .connections_max = config->connections_max,
        .slice_due = evtimer_new(config->loop, request_resume_next, api),
        .resources = resources_new(config),
    };
    for (size_t queue = 0; queue < QUEUE_COUNT; queue++)
        list_init(&api->queues[queue]);
    list_init(&api->large_replies);
    return api;
}

int api_serve(struct api *api, const struct router *router, int listening_fd,
              const char *certificate, const char *key, struct error *err)
{
    if (router == &muster_router)
        sign_in_set_socket(api->resources->sign_in, listening_fd, certificate != NULL);
    return listeners_add(api, router, listening_fd, certificate, key, err);
}

int api_renew_certificate(struct api *api, const char *certificate, const char *key,
                          struct error *err)
{
    return listeners_renew_certificate(api, certificate, key, err);
}

void api_notice_events(struct api *api)
{
    event_streams_notice(api->resources->streams, api->core);
}

void api_stop(struct api *api)
{
    api->stopping = true;
    patch_store_stop(api->resources->patch_store);
}

void api_leave_core(struct api *api)
{
    api_stop(api);
    api->core_is_gone = true;
}

void api_free(struct api *api)
{
    if (!api)
        return;
    api_stop(api);
    listeners_free(api); /* First, since the requests that end use the resources. */
    event_free(api->slice_due);
    list_memos_free(api);
    resources_free(api->resources);
    free(api);
}
