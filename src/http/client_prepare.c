/* What would block the loop is done on threads before libcurl sees the call: looking up a name
 * (libcurl cannot abandon a look-up of its own), and reading the system's CAs (about 100 ms). */
#include <stdatomic.h>
#include <stdlib.h>

#include "http/client_private.h"
#include "sys/net.h"

#define THREADS 8
#define ERRANDS_MAX 4096
#define SYSTEM_STORE_ERRAND "system store" /* Which no address can be. */

/* Calls that need the same thing share one, so a name whose DNS is silent holds one thread. */
struct errand {
    char *name; /* HOST:PORT, or SYSTEM_STORE_ERRAND. */
    struct http_client *client;
    struct list calls;
    atomic_bool wanted;
    struct job job;

    /* The thread's. If it finds the errand unwanted, it sets none of them. */
    X509_STORE *store;
    struct buf addresses;
    bool failed;
    struct error err;
};

static void load_system_store(struct errand *errand)
{
    errand->store = X509_STORE_new();
    if (!errand->store)
        abort(); /* Out of memory. */
    X509_STORE_set_default_paths(errand->store);
}

static void look_up(struct errand *errand)
{
    struct addrinfo *found = net_resolve(errand->name, &errand->err);
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        char host[NI_MAXHOST];
        bool v6 = each->ai_family == AF_INET6;
        if (!getnameinfo(each->ai_addr, each->ai_addrlen, host, sizeof(host), NULL, 0,
                         NI_NUMERICHOST))
            buf_printf(&errand->addresses, "%s%s%s%s", errand->addresses.length ? "," : "",
                       v6 ? "[" : "", host, v6 ? "]" : "");
    }
    errand->failed = errand->addresses.length == 0;
    if (!found)
        return;
    freeaddrinfo(found);
    if (errand->failed)
        error_as(&errand->err, ERROR_UNAVAILABLE, "%s has no usable address", errand->name);
}

static void run_errand(struct job *job)
{
    struct errand *errand = CONTAINER_OF(job, struct errand, job);
    if (!errand->wanted)
        return;
    if (text_equal(errand->name, SYSTEM_STORE_ERRAND))
        load_system_store(errand);
    else
        look_up(errand);
}

static void use_addresses(struct http_call *call, const char *addresses)
{
    /* The plus lets the entry age out of libcurl's cache. */
    char *entry = xasprintf("+%s:%s", call->address, addresses);
    call->resolved = curl_slist_append(NULL, entry);
    curl_easy_setopt(call->curl, CURLOPT_RESOLVE, call->resolved);
    call->needs_lookup = false;
    free(entry);
}

static void end_errand(struct job *job)
{
    struct errand *errand = CONTAINER_OF(job, struct errand, job);
    index_remove(&errand->client->errands, errand);
    if (errand->store)
        errand->client->system_store = errand->store;
    for (struct list *link; (link = list_pop(&errand->calls));) {
        struct http_call *call = CONTAINER_OF(link, struct http_call, errand_link);
        struct error err = errand->err;
        call->errand = NULL;
        if (errand->addresses.length > 0)
            use_addresses(call, errand->addresses.data);
        if (errand->failed || call_advance(call, &err) < 0)
            call_fail(call, &err);
    }
    buf_fini(&errand->addresses);
    free(errand->name);
    free(errand);
}

static struct errand *send_errand(struct http_client *client, const char *name, struct error *err)
{
    if (client->errands.count == ERRANDS_MAX) {
        error_as(err, ERROR_UNAVAILABLE, "%d names are waiting for DNS already", ERRANDS_MAX);
        return NULL;
    }
    if (!client->threads)
        client->threads = pool_new(client->loop, THREADS, err);
    if (!client->threads)
        return NULL;
    struct errand *errand = NEW(struct errand);
    errand->name = xstrdup(name);
    errand->client = client;
    errand->wanted = true;
    errand->job = (struct job){.work = run_errand, .done = end_errand};
    list_init(&errand->calls);
    index_add(&client->errands, errand);
    pool_submit(client->threads, &errand->job);
    return errand;
}

static int wait_for(struct http_call *call, const char *name, struct error *err)
{
    struct errand *errand = index_find(&call->client->errands, name);
    call->errand = errand ? errand : send_errand(call->client, name, err);
    if (!call->errand)
        return -1;
    call->errand->wanted = true;
    list_append(&call->errand->calls, &call->errand_link);
    return 0;
}

void call_stop_waiting(struct http_call *call)
{
    list_remove(&call->errand_link);
    if (call->errand && list_is_empty(&call->errand->calls))
        call->errand->wanted = false;
}

int call_advance(struct http_call *call, struct error *err)
{
    if (call->needs_system_store && !call->client->system_store)
        return wait_for(call, SYSTEM_STORE_ERRAND, err);
    if (call->needs_lookup)
        return wait_for(call, call->address, err);
    CURLMcode code = curl_multi_add_handle(call->client->multi, call->curl);
    return code == CURLM_OK ? 0 : error_set(err, "libcurl: %s", curl_multi_strerror(code));
}
