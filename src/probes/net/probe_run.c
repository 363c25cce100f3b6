#include "probes/net/probe_run.h"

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

static void probe_run_free(struct probe_run *run)
{
    if (run->probe->release)
        run->probe->release(run->state);
    free(run->state);
    json_decref(run->input);
    json_decref(run->facts);
    X509_STORE_free(run->trusted);
    sk_X509_pop_free(run->served, X509_free);
    buf_fini(&run->response.body);
    free(run);
}

void probe_run_cancel(struct probe_run *run)
{
    run->done = NULL;
    event_free(run->timer);
    handshake_cancel(run->handshake);
    http_call_cancel(run->call);
    if (!run->work || pool_withdraw(run->pool, &run->job))
        probe_run_free(run); /* Otherwise work_done() frees it. */
}

static void end(struct probe_run *run, const struct probe_run_outcome *outcome)
{
    probe_run_done *done = run->done;
    void *context = run->context;
    probe_run_cancel(run);
    done(context, outcome);
    json_decref(outcome->facts);
}

void probe_run_conclude(struct probe_run *run)
{
    end(run, &(struct probe_run_outcome){.facts = json_incref(run->facts)});
}

void probe_run_fail(struct probe_run *run, const struct error *err)
{
    const char *error_class = err->kind == ERROR_UNAVAILABLE ? "unreachable"
                              : err->kind == ERROR_DENIED    ? "denied"
                                                             : "failed";
    end(run, &(struct probe_run_outcome){.error_class = error_class, .err = *err});
}

static void fail_or_rescue(struct probe_run *run, const struct error *err)
{
    if (!run->rescue) {
        probe_run_fail(run, err);
        return;
    }
    run->err = *err;
    run->rescue(run);
}

static void time_out(struct probe_run *run)
{
    struct error wait;
    if (run->handshake)
        handshake_describe_wait(run->handshake, &wait);
    else if (run->call)
        http_call_describe_wait(run->call, &wait);
    else if (run->awaited)
        error_set(&wait, "%s", run->awaited);
    else
        error_set(&wait, "could not finish reading files and replies");
    struct probe_run_outcome outcome = {.error_class = "timeout"};
    error_set(&outcome.err, "%s within %s", wait.text, duration_rough(run->timeout_ms).text);
    end(run, &outcome);
}

/* The timer fires once to start the run, so that it never ends inside probe_run_start(), and once
 * more at the deadline. */
static void timer_fired(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct probe_run *run = argument;
    if (run->deadline_ms) {
        time_out(run);
        return;
    }
    struct timeval timeout = clock_timeval(run->timeout_ms);
    run->deadline_ms = clock_mono_ms() + run->timeout_ms;
    evtimer_add(run->timer, &timeout);
    run->probe->start(run);
}

struct probe_run *probe_run_start(struct network *network, const struct network_probe *probe,
                                  json_t *input, int64_t timeout_ms, probe_run_done *done,
                                  void *context)
{
    struct probe_run *run = NEW(struct probe_run);
    *run = (struct probe_run){
        .input = json_deep_copy(input), /* Threads read it. */
        .state = probe->state_bytes ? xcalloc(1, probe->state_bytes) : NULL,
        .root = network->root,
        .trust_cache = network->trust_cache,
        .network = network,
        .probe = probe,
        .done = done,
        .context = context,
        .timeout_ms = timeout_ms,
        .timer = evtimer_new(network->loop, timer_fired, run),
    };
    event_active(run->timer, EV_TIMEOUT, 1);
    return run;
}

static void do_work(struct job *job)
{
    struct probe_run *run = CONTAINER_OF(job, struct probe_run, job);
    run->failed = run->work(run, &run->err) < 0;
}

static void work_done(struct job *job)
{
    struct probe_run *run = CONTAINER_OF(job, struct probe_run, job);
    run->work = NULL;
    if (!run->done)
        probe_run_free(run);
    else if (run->failed)
        fail_or_rescue(run, &run->err);
    else
        run->next(run);
}

static void submit(struct probe_run *run, struct pool *pool, probe_run_work *work,
                   probe_run_step *next)
{
    run->pool = pool;
    run->work = work;
    run->next = next;
    run->job = (struct job){.work = do_work, .done = work_done};
    pool_submit(pool, &run->job);
}

void probe_run_offload(struct probe_run *run, probe_run_work *work, probe_run_step *next)
{
    submit(run, run->network->threads, work, next);
}

void probe_run_read_files(struct probe_run *run, probe_run_work *work, probe_run_step *next)
{
    struct network *network = run->network;
    struct error err;
    if (!network->readers)
        network->readers = pool_new(network->loop, READER_THREADS, &err);
    if (network->readers)
        submit(run, network->readers, work, next);
    else
        probe_run_fail(run, &err);
}

static void handshake_ended(void *context, STACK_OF(X509) * served, const struct error *err)
{
    struct probe_run *run = context;
    run->handshake = NULL;
    if (err) {
        probe_run_fail(run, err);
        return;
    }
    sk_X509_pop_free(run->served, X509_free);
    run->served = X509_chain_up_ref(served);
    run->next(run);
}

void probe_run_handshake(struct probe_run *run, const char *address, const char *server_name,
                         probe_run_step *next)
{
    struct network *network = run->network;
    if (!network->tls)
        network->tls = handshake_context_new();
    const struct handshake_request request = {.loop = network->loop,
                                              .resolver = network->resolver,
                                              .context = network->tls,
                                              .address = address,
                                              .server_name = server_name,
                                              .starttls = json_get_text(run->input, "starttls"),
                                              .deadline_ms = run->deadline_ms};
    struct error err;
    run->next = next;
    run->handshake = handshake_start(&request, handshake_ended, run, &err);
    if (!run->handshake)
        probe_run_fail(run, &err);
}

static void fetch_ended(void *context, const struct http_response *response,
                        const struct error *err)
{
    struct probe_run *run = context;
    run->call = NULL;
    if (err) {
        fail_or_rescue(run, err);
        return;
    }
    run->response.status = response->status;
    buf_truncate(&run->response.body, 0);
    buf_add(&run->response.body, buf_text(&response->body), response->body.length);
    run->next(run);
}

void probe_run_fetch(struct probe_run *run, struct http_request request, probe_run_step *next)
{
    struct network *network = run->network;
    struct error err;
    if (!request.timeout_ms)
        request.timeout_ms = run->timeout_ms + SECOND_MS; /* Our own deadline comes first. */
    request.trusted = run->trusted;
    run->next = next;
    if (!network->http)
        network->http = http_client_new(network->loop, &err);
    if (network->http)
        run->call = http_call_start(network->http, &request, fetch_ended, run, &err);
    if (!run->call)
        fail_or_rescue(run, &err);
}

static void keep_outcome(void *context, const struct probe_run_outcome *outcome)
{
    struct probe_run_outcome *kept = context;
    *kept = *outcome;
    json_incref(kept->facts);
}

struct probe_run_outcome probe_run_blocking(const struct network_probe *probe,
                                            const struct probe_context *context, json_t *input)
{
    struct probe_run_outcome outcome = {0};
    struct event_base *loop = event_base_new();
    if (!loop) {
        error_set(&outcome.err, "cannot make an event loop");
        outcome.error_class = "failed";
        return outcome;
    }
    sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    struct network *network = network_new(loop, &context->root, &outcome.err);
    if (network)
        probe_run_start(network, probe, input, context->deadline_ms - clock_mono_ms(), keep_outcome,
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
