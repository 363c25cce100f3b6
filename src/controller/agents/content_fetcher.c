#include "controller/agents/content_fetcher.h"

#include <stdio.h>
#include <stdlib.h>

#include "sys/clock.h"

/* An agent runs one worker at most under each name. So these few names also bound the workers that
 * a dead mount can leave stuck there. */
#define FETCHES_MAX 4
#define NAME_START ".content-" /* A check's name cannot start with a dot. */

struct fetch {
    struct content_fetcher *fetcher;
    struct content_order *order;
    struct phrase name;
    uint64_t request;
    struct event *deadline;
};

struct content_fetcher {
    struct event_base *loop;
    struct connection *connection;
    uint64_t last_request;
    struct fetch *fetches[FETCHES_MAX]; /* By the request's number, modulo their count. */
};

struct content_fetcher *content_fetcher_new(struct event_base *loop, struct connection *connection)
{
    struct content_fetcher *fetcher = NEW(struct content_fetcher);
    *fetcher = (struct content_fetcher){.loop = loop, .connection = connection};
    return fetcher;
}

static struct fetch **slot_of(struct content_fetcher *fetcher, uint64_t request)
{
    return &fetcher->fetches[request % FETCHES_MAX];
}

static void fetch_free(struct fetch *fetch)
{
    *slot_of(fetch->fetcher, fetch->request) = NULL;
    event_free(fetch->deadline);
    free(fetch);
}

static void finish(struct fetch *fetch, json_t *answer, const struct error *err)
{
    struct content_order *order = fetch->order;
    fetch_free(fetch);
    order->answered(order, answer, err);
}

void content_fetcher_free(struct content_fetcher *fetcher)
{
    struct error err;
    error_as(&err, ERROR_UNAVAILABLE,
             "the connection to its agent was lost before the answer came");
    for (size_t i = 0; i < FETCHES_MAX; i++) {
        if (fetcher->fetches[i])
            finish(fetcher->fetches[i], NULL, &err);
    }
    free(fetcher);
}

static void send_forget(const struct fetch *fetch)
{
    connection_send_latest(fetch->fetcher->connection, fetch->name.text,
                           json_pack("{ss ss}", "type", "forget", "check", fetch->name.text));
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct fetch *fetch = context;
    struct error err;
    error_as(&err, ERROR_UNAVAILABLE,
             "its agent did not answer within %s; a mount may hang there, or a slow line may need "
             "a longer timeout",
             duration_text(fetch->order->timeout_ms).text);
    send_forget(fetch);
    finish(fetch, NULL, &err);
}

static bool send_probe(const struct fetch *fetch)
{
    json_t *probe = message_new("probe");
    json_put_text(probe, "check", fetch->name.text);
    json_put_int(probe, "request", (int64_t)fetch->request);
    json_put_text(probe, "kind", "content");
    json_put(probe, "input", json_incref(fetch->order->input));
    json_put_int(probe, "timeout_ms", fetch->order->timeout_ms);
    return connection_send_latest(fetch->fetcher->connection, fetch->name.text, probe);
}

/* The next number whose slot is free, or 0. Names take turns, so that a retry does not wait for the
 * worker that is stuck under the last one. */
static uint64_t next_request(struct content_fetcher *fetcher)
{
    for (size_t tries = 0; tries < FETCHES_MAX; tries++) {
        if (!*slot_of(fetcher, ++fetcher->last_request))
            return fetcher->last_request;
    }
    return 0;
}

int content_fetcher_ask(struct content_fetcher *fetcher, struct content_order *order,
                        struct error *err)
{
    uint64_t request = next_request(fetcher);
    if (!request)
        return error_as(err, ERROR_UNAVAILABLE,
                        "%d other diffs of this host are under way; try again when one has ended",
                        FETCHES_MAX);

    struct fetch *fetch = *slot_of(fetcher, request) = NEW(struct fetch);
    *fetch = (struct fetch){.fetcher = fetcher,
                            .order = order,
                            .request = request,
                            .deadline = evtimer_new(fetcher->loop, on_deadline, fetch)};
    snprintf(fetch->name.text, sizeof(fetch->name.text), NAME_START "%u",
             (unsigned)(request % FETCHES_MAX));
    if (!send_probe(fetch)) {
        fetch_free(fetch);
        return error_invalid(err, "the paths do not fit in one message; name fewer checks");
    }
    struct timeval timeout = clock_timeval(order->timeout_ms);
    evtimer_add(fetch->deadline, &timeout);
    return 0;
}

void content_fetcher_cancel(struct content_fetcher *fetcher, const struct content_order *order)
{
    for (size_t i = 0; i < FETCHES_MAX; i++) {
        struct fetch *fetch = fetcher->fetches[i];
        if (fetch && fetch->order == order) {
            send_forget(fetch);
            fetch_free(fetch);
        }
    }
}

static void explain_failure(const struct probe_result *result, struct error *err)
{
    if (text_equal(result->error_class, "unsupported"))
        error_as(err, ERROR_CONFLICT, "its agent is too old to send files; upgrade it");
    else if (text_equal(result->error_class, "refused"))
        error_as(err, ERROR_CONFLICT,
                 "its agent is --read-only, so it gives hashes, modes and owners, but no content");
    else
        error_as(err, ERROR_UNAVAILABLE, "its agent failed: %.400s",
                 result->error ? result->error : "the answer holds no files");
}

bool content_fetcher_take_result(struct content_fetcher *fetcher, const struct probe_result *result)
{
    if (!text_starts_with(result->check, NAME_START))
        return false;
    struct fetch *fetch = *slot_of(fetcher, result->request);
    if (!fetch || fetch->request != result->request)
        return true; /* It came too late. */
    struct error err;
    if (!result->facts)
        explain_failure(result, &err);
    finish(fetch, result->facts, result->facts ? NULL : &err);
    return true;
}
