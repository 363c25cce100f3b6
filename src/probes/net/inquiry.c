#include "probes/net/inquiry.h"

#include <signal.h>
#include <stdlib.h>

#include "probes/net/handshake.h"
#include "probes/net/trust.h"
#include "sys/clock.h"

/* Threads for work that only computes, and for reading files. Further work waits within its
 * timeout, so a hung file system holds up only the probes that read files, and the program's
 * exit. */
#define THREADS 2
#define READER_THREADS 2

struct network {
    struct event_base *loop;
    const struct root *root;
    struct pool *threads;
    struct pool *readers; /* For files, which may hang. NULL until needed. */
    struct resolver *resolver;
    struct trust_cache *trust_cache;
    SSL_CTX *tls;             /* NULL until needed. */
    struct http_client *http; /* NULL until needed. */
};

struct network *network_new(struct event_base *loop, const struct root *root, struct error *err)
{
    struct network *network = NEW(struct network);
    *network = (struct network){.loop = loop, .root = root, .trust_cache = trust_cache_new()};
    network->threads = pool_new(loop, THREADS, err);
    network->resolver = network->threads ? resolver_new(loop, err) : NULL;
    if (network->resolver)
        return network;
    network_free(network);
    return NULL;
}

void network_free(struct network *network)
{
    if (!network)
        return;
    pool_free(network->threads);
    pool_free(network->readers);
    http_client_free(network->http);
    resolver_free(network->resolver);
    SSL_CTX_free(network->tls);
    trust_cache_free(network->trust_cache);
    free(network);
}

static void inquiry_free(struct inquiry *inquiry)
{
    if (inquiry->probe->release)
        inquiry->probe->release(inquiry->state);
    free(inquiry->state);
    json_decref(inquiry->input);
    json_decref(inquiry->facts);
    X509_STORE_free(inquiry->trusted);
    sk_X509_pop_free(inquiry->served, X509_free);
    buf_fini(&inquiry->response.body);
    free(inquiry);
}

void inquiry_cancel(struct inquiry *inquiry)
{
    inquiry->done = NULL;
    event_free(inquiry->timer);
    handshake_cancel(inquiry->handshake);
    http_call_cancel(inquiry->call);
    if (!inquiry->work || pool_withdraw(inquiry->pool, &inquiry->job))
        inquiry_free(inquiry); /* Otherwise work_done() frees it. */
}

static void end(struct inquiry *inquiry, const struct inquiry_outcome *outcome)
{
    inquiry_done *done = inquiry->done;
    void *context = inquiry->context;
    inquiry_cancel(inquiry);
    done(context, outcome);
    json_decref(outcome->facts);
}

void inquiry_conclude(struct inquiry *inquiry)
{
    end(inquiry, &(struct inquiry_outcome){.facts = json_incref(inquiry->facts)});
}

void inquiry_fail(struct inquiry *inquiry, const struct error *err)
{
    const char *error_class = err->kind == ERROR_UNAVAILABLE ? "unreachable"
                              : err->kind == ERROR_DENIED    ? "denied"
                                                             : "failed";
    end(inquiry, &(struct inquiry_outcome){.error_class = error_class, .err = *err});
}

static void fail_or_rescue(struct inquiry *inquiry, const struct error *err)
{
    if (!inquiry->rescue) {
        inquiry_fail(inquiry, err);
        return;
    }
    inquiry->err = *err;
    inquiry->rescue(inquiry);
}

static void time_out(struct inquiry *inquiry)
{
    struct error wait;
    if (inquiry->handshake)
        handshake_describe_wait(inquiry->handshake, &wait);
    else if (inquiry->call)
        http_call_describe_wait(inquiry->call, &wait);
    else if (inquiry->awaited)
        error_set(&wait, "%s", inquiry->awaited);
    else
        error_set(&wait, "could not finish reading files and replies");
    struct inquiry_outcome outcome = {.error_class = "timeout"};
    error_set(&outcome.err, "%s within %s", wait.text, duration_rough(inquiry->timeout_ms).text);
    end(inquiry, &outcome);
}

/* The timer fires once to start the inquiry, so that it never ends inside inquiry_start(), and once
 * more at the deadline. */
static void timer_fired(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct inquiry *inquiry = argument;
    if (inquiry->deadline_ms) {
        time_out(inquiry);
        return;
    }
    struct timeval timeout = clock_timeval(inquiry->timeout_ms);
    inquiry->deadline_ms = clock_mono_ms() + inquiry->timeout_ms;
    evtimer_add(inquiry->timer, &timeout);
    inquiry->probe->start(inquiry);
}

struct inquiry *inquiry_start(struct network *network, const struct network_probe *probe,
                              json_t *input, int64_t timeout_ms, inquiry_done *done, void *context)
{
    struct inquiry *inquiry = NEW(struct inquiry);
    *inquiry = (struct inquiry){
        .input = json_deep_copy(input), /* Threads read it. */
        .state = probe->state_bytes ? xcalloc(1, probe->state_bytes) : NULL,
        .root = network->root,
        .trust_cache = network->trust_cache,
        .network = network,
        .probe = probe,
        .done = done,
        .context = context,
        .timeout_ms = timeout_ms,
        .timer = evtimer_new(network->loop, timer_fired, inquiry),
    };
    event_active(inquiry->timer, EV_TIMEOUT, 1);
    return inquiry;
}

static void do_work(struct job *job)
{
    struct inquiry *inquiry = CONTAINER_OF(job, struct inquiry, job);
    inquiry->failed = inquiry->work(inquiry, &inquiry->err) < 0;
}

static void work_done(struct job *job)
{
    struct inquiry *inquiry = CONTAINER_OF(job, struct inquiry, job);
    inquiry->work = NULL;
    if (!inquiry->done)
        inquiry_free(inquiry);
    else if (inquiry->failed)
        fail_or_rescue(inquiry, &inquiry->err);
    else
        inquiry->next(inquiry);
}

static void submit(struct inquiry *inquiry, struct pool *pool, inquiry_work *work,
                   inquiry_step *next)
{
    inquiry->pool = pool;
    inquiry->work = work;
    inquiry->next = next;
    inquiry->job = (struct job){.work = do_work, .done = work_done};
    pool_submit(pool, &inquiry->job);
}

void inquiry_offload(struct inquiry *inquiry, inquiry_work *work, inquiry_step *next)
{
    submit(inquiry, inquiry->network->threads, work, next);
}

void inquiry_read_files(struct inquiry *inquiry, inquiry_work *work, inquiry_step *next)
{
    struct network *network = inquiry->network;
    struct error err;
    if (!network->readers)
        network->readers = pool_new(network->loop, READER_THREADS, &err);
    if (network->readers)
        submit(inquiry, network->readers, work, next);
    else
        inquiry_fail(inquiry, &err);
}

static void handshake_ended(void *context, STACK_OF(X509) * served, const struct error *err)
{
    struct inquiry *inquiry = context;
    inquiry->handshake = NULL;
    if (err) {
        inquiry_fail(inquiry, err);
        return;
    }
    sk_X509_pop_free(inquiry->served, X509_free);
    inquiry->served = X509_chain_up_ref(served);
    inquiry->next(inquiry);
}

void inquiry_handshake(struct inquiry *inquiry, const char *address, const char *server_name,
                       inquiry_step *next)
{
    struct network *network = inquiry->network;
    if (!network->tls)
        network->tls = handshake_context_new();
    const struct handshake_request request = {.loop = network->loop,
                                              .resolver = network->resolver,
                                              .context = network->tls,
                                              .address = address,
                                              .server_name = server_name,
                                              .starttls = json_get_text(inquiry->input, "starttls"),
                                              .deadline_ms = inquiry->deadline_ms};
    struct error err;
    inquiry->next = next;
    inquiry->handshake = handshake_start(&request, handshake_ended, inquiry, &err);
    if (!inquiry->handshake)
        inquiry_fail(inquiry, &err);
}

static void fetch_ended(void *context, const struct http_response *response,
                        const struct error *err)
{
    struct inquiry *inquiry = context;
    inquiry->call = NULL;
    if (err) {
        fail_or_rescue(inquiry, err);
        return;
    }
    inquiry->response.status = response->status;
    buf_truncate(&inquiry->response.body, 0);
    buf_add(&inquiry->response.body, buf_text(&response->body), response->body.length);
    inquiry->next(inquiry);
}

void inquiry_fetch(struct inquiry *inquiry, struct http_request request, inquiry_step *next)
{
    struct network *network = inquiry->network;
    struct error err;
    if (!request.timeout_ms)
        request.timeout_ms = inquiry->timeout_ms + SECOND_MS; /* Our own deadline comes first. */
    request.trusted = inquiry->trusted;
    inquiry->next = next;
    if (!network->http)
        network->http = http_client_new(network->loop, &err);
    if (network->http)
        inquiry->call = http_call_start(network->http, &request, fetch_ended, inquiry, &err);
    if (!inquiry->call)
        fail_or_rescue(inquiry, &err);
}

static void keep_outcome(void *context, const struct inquiry_outcome *outcome)
{
    struct inquiry_outcome *kept = context;
    *kept = *outcome;
    json_incref(kept->facts);
}

struct inquiry_outcome inquiry_run(const struct network_probe *probe,
                                   const struct probe_context *context, json_t *input)
{
    struct inquiry_outcome outcome = {0};
    struct event_base *loop = event_base_new();
    if (!loop) {
        error_set(&outcome.err, "cannot make an event loop");
        outcome.error_class = "failed";
        return outcome;
    }
    sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    struct network *network = network_new(loop, &context->root, &outcome.err);
    if (network)
        inquiry_start(network, probe, input, context->deadline_ms - clock_mono_ms(), keep_outcome,
                      &outcome);
    else
        outcome.error_class = "failed";
    while (!outcome.facts && !outcome.error_class)
        event_base_loop(loop, EVLOOP_ONCE);
    network_free(network);
    event_base_free(loop);
    signal(SIGPIPE, on_broken_pipe);
    return outcome;
}
