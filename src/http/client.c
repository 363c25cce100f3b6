/* A call's life. What would block the loop is done on threads before libcurl sees the call: reading
 * the system's CAs (about 100 ms), and looking up a name (libcurl cannot abandon a look-up of its
 * own). One deadline covers those waits and the transfer. */
#include "http/client.h"

#include <openssl/x509_vfy.h>
#include <stdlib.h>

#include "base/url_scheme.h"
#include "http/client/multi.h"
#include "http/client/transfer.h"
#include "sys/clock.h"
#include "sys/pool.h"
#include "sys/resolver.h"

struct http_client {
    struct event_base *loop;
    struct http_multi *multi;
    struct list calls;

    /* Each pointer is NULL until a call needs it. */
    struct resolver *resolver;
    X509_STORE *system_store;
    bool system_store_is_loaded;
    struct pool *store_thread;
    struct job store_job;
    struct list awaiting_store;
};

struct http_call {
    struct http_client *client;
    struct list link;
    http_done *done;
    void *context;

    struct http_transfer *transfer;
    struct event *deadline;
    int64_t timeout_ms;

    bool needs_lookup, needs_system_store;
    struct lookup lookup;
    struct list store_link;
};

static int advance(struct http_call *call, struct error *err);

static const char *address_of(const struct http_call *call)
{
    return http_transfer_destination(call->transfer)->address;
}

void http_call_cancel(struct http_call *call)
{
    if (!call)
        return;
    list_remove(&call->link);
    list_remove(&call->store_link);
    lookup_cancel(&call->lookup);
    http_multi_remove(call->client->multi, http_transfer_handle(call->transfer));
    http_transfer_free(call->transfer);
    event_free(call->deadline);
    free(call);
}

/* Free the call, and then tell its owner the outcome. */
static void end(struct http_call *call, const struct http_response *response,
                const struct error *err)
{
    http_done *done = call->done;
    void *context = call->context;
    http_call_cancel(call);
    done(context, response, err);
}

static void transfer_ended(void *context, CURLcode code)
{
    struct http_call *call = context;
    struct http_response response;
    struct error err;
    if (http_transfer_finish(call->transfer, code, &response, &err) < 0) {
        end(call, NULL, &err);
        return;
    }
    end(call, &response, NULL);
    buf_fini(&response.body);
    free(response.header);
}

void http_call_describe_wait(const struct http_call *call, struct error *err)
{
    error_set(err, "no %sanswer from %s%s", http_transfer_has_body(call->transfer) ? "whole " : "",
              call->needs_lookup ? "DNS for " : "", address_of(call));
}

static void deadline_passed(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct http_call *call = argument;
    struct error wait, err;
    http_call_describe_wait(call, &wait);
    error_as(&err, ERROR_UNAVAILABLE, "%s within %s", wait.text,
             duration_text(call->timeout_ms).text);
    end(call, NULL, &err);
}

static void resume(struct http_call *call)
{
    struct error err;
    if (advance(call, &err) < 0)
        end(call, NULL, &err);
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
        end(call, NULL, err);
        return;
    }
    http_transfer_use_addresses(call->transfer, resolved);
    call->needs_lookup = false;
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
    lookup_start(client->resolver, &call->lookup, address_of(call));
    return 0;
}

/* Wait for the next thing that the call needs, or hand it to libcurl. */
static int advance(struct http_call *call, struct error *err)
{
    struct http_client *client = call->client;
    if (call->needs_system_store && !client->system_store_is_loaded)
        return await_system_store(call, err);
    if (call->needs_lookup)
        return await_lookup(call, err);
    if (call->needs_system_store)
        http_transfer_use_system_cas(call->transfer, client->system_store);
    return http_multi_add(client->multi, http_transfer_handle(call->transfer), call, err);
}

struct http_call *http_call_start(struct http_client *client, const struct http_request *request,
                                  http_done *done, void *context, struct error *err)
{
    struct http_transfer *transfer = http_transfer_new(request, err);
    if (!transfer)
        return NULL;
    struct http_call *call = NEW(struct http_call);
    *call = (struct http_call){
        .client = client,
        .done = done,
        .context = context,
        .transfer = transfer,
        .deadline = evtimer_new(client->loop, deadline_passed, call),
        .timeout_ms = request->timeout_ms,
        .needs_lookup = http_transfer_destination(transfer)->needs_lookup,
        .needs_system_store = !request->ca && !request->trusted && !request->unverified &&
                              url_has_scheme(request->url, "https"),
    };
    list_append(&client->calls, &call->link);
    struct timeval timeout = clock_timeval(request->timeout_ms);
    evtimer_add(call->deadline, &timeout);
    if (advance(call, err) == 0)
        return call;
    http_call_cancel(call);
    return NULL;
}

struct http_client *http_client_new(struct event_base *loop, struct error *err)
{
    struct http_multi *multi = http_multi_new(loop, transfer_ended, err);
    if (!multi)
        return NULL;
    struct http_client *client = NEW(struct http_client);
    client->loop = loop;
    client->multi = multi;
    list_init(&client->calls);
    list_init(&client->awaiting_store);
    return client;
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    for (struct list *link; (link = list_pop(&client->calls));)
        http_call_cancel(CONTAINER_OF(link, struct http_call, link));
    pool_free(client->store_thread);
    resolver_free(client->resolver);
    http_multi_free(client->multi);
    X509_STORE_free(client->system_store);
    free(client);
}
