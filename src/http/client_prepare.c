/* What would block the loop is done on threads before libcurl sees the call: looking up a name
 * (libcurl cannot abandon a look-up of its own), and reading the system's CAs (about 100 ms). */
#include <stdlib.h>

#include "http/client_private.h"

static void resume(struct http_call *call)
{
    struct error err;
    if (call_advance(call, &err) < 0)
        call_fail(call, &err);
}

static void load_system_store(struct job *job)
{
    struct http_client *client = CONTAINER_OF(job, struct http_client, store_job);
    X509_STORE_set_default_paths(client->system_store);
}

static void system_store_loaded(struct job *job)
{
    struct http_client *client = CONTAINER_OF(job, struct http_client, store_job);
    client->system_store_is_loaded = true;
    for (struct list *link; (link = list_pop(&client->awaiting_store));)
        resume(CONTAINER_OF(link, struct http_call, store_link));
}

static int await_system_store(struct http_call *call, struct error *err)
{
    struct http_client *client = call->client;
    if (!client->store_thread) {
        client->store_thread = pool_new(client->loop, 1, err);
        if (!client->store_thread)
            return -1;
        client->system_store = X509_STORE_new();
        if (!client->system_store)
            abort(); /* Out of memory. */
        client->store_job = (struct job){.work = load_system_store, .done = system_store_loaded};
        pool_submit(client->store_thread, &client->store_job);
    }
    list_append(&client->awaiting_store, &call->store_link);
    return 0;
}

static void looked_up(struct lookup *lookup, const struct resolved *resolved,
                      const struct error *err)
{
    struct http_call *call = CONTAINER_OF(lookup, struct http_call, lookup);
    if (!resolved) {
        call_fail(call, err);
        return;
    }
    struct buf entry = {0};
    buf_printf(&entry, "+%s", call->address); /* The plus lets it age out of libcurl's cache. */
    for (size_t i = 0; i < resolved->count; i++)
        buf_printf(&entry, "%c%s", i ? ',' : ':', resolved->hosts[i].text);
    call->resolved = curl_slist_append(NULL, entry.data);
    curl_easy_setopt(call->curl, CURLOPT_RESOLVE, call->resolved);
    call->needs_lookup = false;
    buf_fini(&entry);
    resume(call);
}

static int await_lookup(struct http_call *call, struct error *err)
{
    struct http_client *client = call->client;
    if (!client->resolver)
        client->resolver = resolver_new(client->loop, err);
    if (!client->resolver)
        return -1;
    call->lookup.done = looked_up;
    lookup_start(client->resolver, &call->lookup, call->address);
    return 0;
}

void call_stop_waiting(struct http_call *call)
{
    list_remove(&call->store_link);
    lookup_cancel(&call->lookup);
}

int call_advance(struct http_call *call, struct error *err)
{
    if (call->needs_system_store && !call->client->system_store_is_loaded)
        return await_system_store(call, err);
    if (call->needs_lookup)
        return await_lookup(call, err);
    CURLMcode code = curl_multi_add_handle(call->client->multi, call->curl);
    return code == CURLM_OK ? 0 : error_set(err, "libcurl: %s", curl_multi_strerror(code));
}
