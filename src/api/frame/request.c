#include "api/frame/request.h"

#include <stdlib.h>
#include <string.h>

#include "api/frame/access.h"
#include "api/frame/input.h"
#include "api/frame/reply_budget.h"
#include "api/frame/slice.h"
#include "api/frame/token.h"
#include "core/plan.h"

/* A body is kept whole in memory, so one that is longer than its route allows gets 413. Anyone can
 * send a tiny one, and a small one is parsed on the loop. A large one is a whole fleet file. */
#define TINY_BODY_BYTES_MAX ((size_t)16 << 10)
#define SMALL_BODY_BYTES_MAX ((size_t)512 << 10)
#define LARGE_BODY_BYTES_MAX ((size_t)64 << 20)

/* The memory for all large bodies in progress together. A further request gets 503. */
#define LARGE_BODIES_BYTES_MAX (2 * LARGE_BODY_BYTES_MAX)

static const struct {
    size_t bytes_max;
    int64_t timeout_ms;
} body_limits[] = {
    [BODY_NONE] = {0, 10 * SECOND_MS},
    [BODY_TINY] = {TINY_BODY_BYTES_MAX, 10 * SECOND_MS},
    [BODY_FORM] = {SMALL_BODY_BYTES_MAX, 30 * SECOND_MS},
    [BODY_SMALL] = {SMALL_BODY_BYTES_MAX, 30 * SECOND_MS},
    [BODY_LARGE] = {LARGE_BODY_BYTES_MAX, 10 * MINUTE_MS},
};

static void free_documents(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);
    buf_fini(&request->text);
    json_decref(request->body);
    json_decref(request->report);
    change_fini(&request->discarded);
    if (request->prepared)
        request->prepared_free(request->prepared);
    if (request->fetched)
        request->fetched_free(request->fetched);
}

static void free_rest(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);
    request->api->large_bytes -= request->large_bytes;
    for (size_t i = 0; i < PATH_NAMES_MAX; i++)
        free(request->names[i]);
    json_decref(request->query);
    selector_free(request->selector);
    buf_fini(&request->slice.out);
    free(request->place.item);
    free(request->place.part);
    free(request->part);
    free(request->secret);
    free(request->user);
    free(request);
}

static void release(struct request *request)
{
    if (--request->references > 0)
        return;
    if (request->progress)
        request->progress_free(request->progress);
    request->job = (struct job){.work = free_documents, .done = free_rest};
    /* Once the API is stopping, the pool may be gone. */
    if (request->large_bytes > 0 && !request->api->stopping) {
        pool_submit(request->api->pool, &request->job);
        return;
    }
    free_documents(&request->job);
    free_rest(&request->job);
}

static void fail(struct request *request, const struct error *err)
{
    if (request->exchange)
        api_reply_error(request->exchange, err);
}

void request_resume(struct request *request)
{
    slice_await(request);
}

static void do_pool_work(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);
    request->pool_work(request);
}

static void pool_work_done(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);
    if (request->exchange)
        request_resume(request);
    release(request);
}

int request_work_on(struct request *request, struct pool *pool,
                    void (*work)(struct request *request), struct error *err)
{
    if (api_check_ready(request->api, err) < 0) /* The pool may be gone. */
        return -1;
    request->references++;
    request->pool_work = work;
    request->job = (struct job){.work = do_pool_work, .done = pool_work_done};
    pool_submit(pool, &request->job);
    return ANSWER_WAITS;
}

static void write_reply(struct request *request)
{
    answer_with(&request->slice.out, request->make_reply(request));
}

int request_reply_from_pool(struct request *request, json_t *(*make)(struct request *request),
                            struct error *err)
{
    request->make_reply = make;
    return request_work_on(request, request->api->pool, write_reply, err);
}

static void answer(struct request *request)
{
    if (!request->exchange)
        return;
    const struct route *route = request->route;
    struct buf *out = &request->slice.out;
    struct error err;
    request->stage = STAGE_ANSWER;
    reply_budget_charge(request);
    int rc = 0;
    if (!request->make_reply) /* Or else the pool has written the reply. */
        rc = route->stream ? route->stream(request, &err) : route->answer(request, out, &err);
    if (rc != ANSWER_WAITS)
        reply_budget_charge(request);
    if (rc == ANSWER_UNFINISHED) {
        slice_await_long(request);
    } else if (rc < 0) {
        fail(request, &err);
    } else if (rc != ANSWER_WAITS && !route->stream) {
        http_reply(request->exchange, route->status ? route->status : 200,
                   route->content_type ? route->content_type : "application/json", out);
    }
}

void *request_keep(struct request *request, void *progress, void (*progress_free)(void *progress))
{
    request->progress_free = progress_free;
    return request->progress = progress;
}

void request_keep_prepared(struct request *request, void *prepared,
                           void (*prepared_free)(void *prepared))
{
    request->prepared = prepared;
    request->prepared_free = prepared_free;
}

void request_keep_fetched(struct request *request, void *fetched,
                          void (*fetched_free)(void *fetched))
{
    request->fetched = fetched;
    request->fetched_free = fetched_free;
}

struct change *request_change(struct request *request, struct change *change)
{
    request->discarded.now = change->now;
    return json_get_flag(request->query, "dry_run") ? &request->discarded : change;
}

struct digest request_make_secret(struct request *request)
{
    request->secret = api_token_new();
    return digest_of(request->secret, strlen(request->secret));
}

static int plan(struct write *write, const struct core *core, struct change *change,
                struct error *err)
{
    struct request *request = CONTAINER_OF(write, struct request, write);
    /* Plans that change nothing follow each other within one run of the core. */
    if (slices_are_spent(request->api) && !request->has_yielded) {
        request->has_yielded = true;
        return PLAN_UNFINISHED;
    }
    slice_begin(request);
    int rc = request->route->plan(request, core, change, err);
    slice_end(request);
    return rc;
}

static void written(struct write *write, const struct error *err)
{
    struct request *request = CONTAINER_OF(write, struct request, write);
    slice_begin(request);
    if (err)
        fail(request, err);
    else
        answer(request);
    slice_end(request);
    release(request);
}

/* Returns whether the request may go on to its next step. */
static bool fetch(struct request *request)
{
    struct error err;
    int rc = request->route->fetch ? request->route->fetch(request, &err) : 0;
    if (rc == ANSWER_UNFINISHED)
        slice_await_long(request);
    else if (rc < 0)
        fail(request, &err);
    return rc == 0;
}

static void carry_out(struct request *request)
{
    /* A body can take minutes, in which its sender may have been deleted. */
    const struct entry *user;
    request->stage = STAGE_FETCH;
    if (request->route->body != BODY_NONE &&
        !api_authorize(request->api, request->exchange, request->route, &user))
        return;
    if (!fetch(request))
        return;
    if (!request->route->plan) {
        answer(request);
        return;
    }
    struct error err;
    request->write = (struct write){.user = request->user, .plan = plan, .done = written};
    if (writer_submit(request->core, &request->write, &err) < 0)
        fail(request, &err);
    else
        request->references++;
}

/* Move the part that has arrived into the body. After a bad one, the rest are dropped. */
static void end_part(struct request *request)
{
    /* Of a FIELD_ANY part only the name counts, so that a binary file is refused for what it is. */
    const struct field *field =
        request->part ? schema_find(request->route->keys, request->part) : NULL;
    if (field && field->type == FIELD_ANY)
        buf_fini(&request->text);
    if (request->part && !request->unreadable)
        request->unreadable =
            input_add_part(request->body, request->part, &request->text, &request->problem) < 0;
    buf_fini(&request->text);
}

static void on_part(void *context, const char *name)
{
    struct request *request = context;
    end_part(request);
    xstrset(&request->part, name);
}

static json_t *read_form(struct request *request)
{
    end_part(request);
    json_t *parts = request->body, *form = NULL;
    if (!request->unreadable)
        form = schema_read(parts, request->route->keys, NULL, &request->problem);
    json_decref(parts);
    return form;
}

static void read_body(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);
    const struct route *route = request->route;
    request->body = route->body == BODY_FORM
                        ? read_form(request)
                        : input_read_body(route, &request->text, &request->problem);
    buf_fini(&request->text);
    request->unreadable =
        !request->body || (route->prepare && route->prepare(request, &request->problem) < 0);
}

static void body_read(struct job *job)
{
    struct request *request = CONTAINER_OF(job, struct request, job);
    if (request->unreadable)
        fail(request, &request->problem);
    else if (request->exchange)
        carry_out(request);
    release(request);
}

static void take_body(struct request *request)
{
    request->references++;
    request->job = (struct job){.work = read_body, .done = body_read};
    if (request->route->body == BODY_LARGE) {
        pool_submit(request->api->pool, &request->job);
        return;
    }
    read_body(&request->job);
    body_read(&request->job);
}

static void run_slice(struct request *request)
{
    struct error err;
    slice_begin(request);
    if (api_check_open(request->api, request->route, &err) < 0) /* The core may have been freed. */
        fail(request, &err);
    else if (request->stage == STAGE_ANSWER)
        answer(request);
    else if (request->stage == STAGE_FETCH || request->route->body == BODY_NONE)
        carry_out(request);
    else
        take_body(request);
    slice_end(request);
}

void request_resume_next(evutil_socket_t fd, short what, void *api)
{
    (void)fd, (void)what;
    slices_run(api, run_slice);
}

static void on_data(void *context, const char *data, size_t length)
{
    struct request *request = context;
    buf_add(&request->text, data, length);
}

static void on_complete(void *context)
{
    struct request *request = context;
    if (slice_is_free(request))
        run_slice(request);
    else
        slice_await(request);
}

static void on_ended(void *context)
{
    struct request *request = context;
    slice_leave(request);
    request->exchange = NULL;
    release(request);
}

static int read_url(struct request *request, struct error *err)
{
    if (route_read_names(request->route, http_path(request->exchange), request->names, err) < 0)
        return -1;
    json_t *given = http_query(request->exchange, err);
    request->query = given ? input_read_query(request->route, given, err) : NULL;
    json_decref(given);
    if (!request->query)
        return -1;
    return selector_parse(json_get_text(request->query, "select"), &request->selector, err);
}

static int reserve_memory(struct request *request, struct error *err)
{
    if (request->route->body != BODY_LARGE)
        return 0;
    size_t bytes = http_body_length(request->exchange);
    if (bytes > LARGE_BODY_BYTES_MAX)
        bytes = LARGE_BODY_BYTES_MAX;
    if (bytes > LARGE_BODIES_BYTES_MAX - request->api->large_bytes)
        return error_as(err, ERROR_UNAVAILABLE,
                        "other large requests are in progress; try again when they have ended");
    request->large_bytes = bytes;
    request->api->large_bytes += bytes;
    return 0;
}

void request_start(struct api *api, struct http_exchange *exchange, const struct route *route,
                   const struct entry *user)
{
    struct request *request = NEW(struct request);
    request->api = api;
    request->core = api->core;
    request->exchange = exchange;
    request->route = route;
    request->user = user ? xstrdup(user->name) : NULL;
    request->role = user ? user_role(user) : ROLE_ANYONE;
    request->references = 1;

    struct error err;
    if (read_url(request, &err) < 0 || reserve_memory(request, &err) < 0) {
        fail(request, &err);
        release(request);
        return;
    }
    if (route->upload) {
        route->upload(request);
        release(request);
        return;
    }
    struct http_receiver receiver = {
        .body_bytes_max = body_limits[route->body].bytes_max,
        .body_timeout_ms = body_limits[route->body].timeout_ms,
        .authenticated = user != NULL,
        .data = on_data,
        .complete = on_complete,
        .ended = on_ended,
        .context = request,
    };
    if (route->body == BODY_FORM) {
        request->body = json_object();
        receiver.part = on_part;
    }
    http_accept(exchange, &receiver);
}
