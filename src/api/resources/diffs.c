/* `muster diff`: a host's real files against the desired ones. The request chooses the files, waits
 * for the agent to send them, and has the pool compare them. Nothing of them outlasts it. */
#include <stdlib.h>

#include "api/frame/request.h"
#include "api/resources/host_diff.h"
#include "api/resources/resources.h"
#include "api/resources/routes.h"

/* Each holds a few megabytes, and takes a turn on the pool. A further request gets 503. */
#define HOST_DIFFS_MAX 32

#define DEFAULT_TIMEOUT_MS (30 * SECOND_MS)
#define TIMEOUT_MS_MAX (4 * MINUTE_MS) /* The HTTP server gives up on an answer after five. */

struct diff_request {
    struct request *request;
    struct host_diff *diff;
    struct content_order order;
    bool is_fetching;
    json_t *answer; /* The agent's. If it is still NULL after the fetch, `failure` says why. */
    struct error failure;
};

static void on_request_ended(void *context)
{
    struct diff_request *state = context;
    struct resources *resources = state->request->api->resources;
    if (state->is_fetching)
        resources->config.content_cancel(resources->config.context, &state->order);
    resources->host_diffs--;
    host_diff_free(state->diff);
    json_decref(state->answer);
    free(state);
}

static void on_answered(struct content_order *order, json_t *answer, const struct error *err)
{
    struct diff_request *state = CONTAINER_OF(order, struct diff_request, order);
    state->is_fetching = false;
    state->answer = json_incref(answer);
    if (err)
        state->failure = *err;
    request_resume(state->request);
}

static const struct host *find_host(const struct request *request, struct error *err)
{
    return fleet_host(core_fleet(request->core), request->names[0], request->names[1], err);
}

static int blame_host(const struct request *request, struct error *err)
{
    return error_prefix(err, "cannot read the files of %s/%s", request->names[0],
                        request->names[1]);
}

static int fetch(struct diff_request *state, const struct host *host, struct error *err)
{
    const struct request *request = state->request;
    const struct api_config *config = &request->api->resources->config;
    state->order = (struct content_order){
        .link_id = host->link->id,
        .input = host_diff_probe_input(state->diff),
        .timeout_ms = json_get_duration_ms(request->body, "timeout", DEFAULT_TIMEOUT_MS),
        .answered = on_answered,
    };
    if (config->content_ask(config->context, &state->order, err) < 0)
        return blame_host(request, err);
    state->is_fetching = true;
    return ANSWER_WAITS;
}

static int start(struct request *request, struct buf *out, struct error *err)
{
    struct resources *resources = request->api->resources;
    const struct host *host = find_host(request, err);
    if (!host)
        return -1;
    if (!host->link) {
        error_as(err, ERROR_CONFLICT, "no agent is connected there; `muster why %s/%s` tells more",
                 host->subcloud->name, host->name);
        return blame_host(request, err);
    }
    if (resources->host_diffs == HOST_DIFFS_MAX)
        return error_as(err, ERROR_UNAVAILABLE,
                        "%d other diffs are under way; try again when one has ended",
                        HOST_DIFFS_MAX);
    struct host_diff *diff =
        host_diff_new(request->core, host, json_object_get(request->body, "checks"), err);
    if (!diff)
        return -1;

    struct diff_request *state = request_keep(request, NEW(struct diff_request), on_request_ended);
    *state = (struct diff_request){.request = request, .diff = diff};
    resources->host_diffs++;
    return host_diff_probe_input(diff) ? fetch(state, host, err)
                                       : answer_with(out, host_diff_reply(diff));
}

static json_t *compare(struct request *request)
{
    struct diff_request *state = request->progress;
    host_diff_compare(state->diff, state->answer, request->api->files);
    return host_diff_reply(state->diff);
}

static int take_answer(struct request *request, struct error *err)
{
    struct diff_request *state = request->progress;
    if (!state->answer) {
        *err = state->failure;
        return blame_host(request, err);
    }
    const struct host *host = find_host(request, err);
    if (!host || host_diff_confirm(state->diff, host, err) < 0)
        return -1;
    return request_reply_from_pool(request, compare, err);
}

static int answer(struct request *request, struct buf *out, struct error *err)
{
    return request->progress ? take_answer(request, err) : start(request, out, err);
}

static const struct field keys[] = {
    {.name = "checks", .type = FIELD_LIST},
    {.name = "timeout", .type = FIELD_DURATION, .min = 1, .max = TIMEOUT_MS_MAX},
    {0},
};

const struct route diff_routes[] = {
    {"POST", "/api/v1/subclouds/{subcloud}/hosts/{host}/diff", ROLE_ADMIN, .body = BODY_SMALL,
     .keys = keys, .answer = answer},
    {0},
};
