#include "link/conversation/probe_requests.h"

#include <stdlib.h>

#include "sys/clock.h"

#define DEFAULT_TIMEOUT_MS (30 * SECOND_MS) /* In place of a value that makes no sense. */

void probe_requests_init(struct probe_requests *requests)
{
    requests->by_check = json_object();
}

void probe_requests_fini(struct probe_requests *requests)
{
    json_decref(requests->by_check);
}

int probe_requests_add(struct probe_requests *requests, json_t *message,
                       struct session_probe *probe, struct error *err)
{
    *probe = (struct session_probe){
        .request = (uint64_t)json_get_int(message, "request", 0),
        .check = json_get_text(message, "check"),
        .kind = json_get_text(message, "kind"),
        .input = json_object_get(message, "input"),
        .timeout_ms = message_duration_or(message, "timeout_ms", DEFAULT_TIMEOUT_MS),
    };
    if (!probe->check || !probe->kind || !json_is_object(probe->input))
        return error_invalid(err, "bad frame: a probe needs a check, a kind and an input");
    json_put(requests->by_check, probe->check, json_incref(message));
    return 0;
}

void probe_requests_forget(struct probe_requests *requests, const char *check)
{
    json_object_del(requests->by_check, check);
}

void probe_requests_forget_all(struct probe_requests *requests)
{
    json_object_clear(requests->by_check);
}

/* The probe that awaits this answer, or NULL. */
static const json_t *awaiting(const struct probe_requests *requests, const char *check,
                              uint64_t request)
{
    const json_t *probe = json_object_get(requests->by_check, check);
    return (uint64_t)json_get_int(probe, "request", 0) == request ? probe : NULL;
}

static json_t *result_new(const char *check, uint64_t request)
{
    json_t *result = message_new("result");
    json_put_text(result, "check", check);
    json_put_int(result, "request", (int64_t)request);
    json_put_int(result, "mono_ms", clock_mono_ms()); /* For dating a fix that may follow. */
    return result;
}

void probe_requests_answer(struct probe_requests *requests, struct channel *channel,
                           const char *check, uint64_t request, json_t *facts)
{
    const json_t *probe = awaiting(requests, check, request);
    if (!probe)
        return;
    json_t *result = result_new(check, request);
    if (text_equal(json_get_text(probe, "known_hash"), message_hash_text(json_hash(facts)).text))
        json_put_flag(result, "unchanged", true);
    else
        json_put(result, "facts", json_incref(facts));

    if (channel_send_latest(channel, check, result))
        probe_requests_forget(requests, check);
    else
        probe_requests_answer_error(requests, channel, check, request, "failed",
                                    "the facts are larger than the link's limit for a frame");
}

void probe_requests_answer_error(struct probe_requests *requests, struct channel *channel,
                                 const char *check, uint64_t request, const char *error_class,
                                 const char *error)
{
    if (!awaiting(requests, check, request))
        return;
    json_t *result = result_new(check, request);
    json_put_text(result, "error_class", error_class);
    json_put_text(result, "error", error);
    channel_send_latest(channel, check, result);
    probe_requests_forget(requests, check);
}

void probe_requests_invite(struct channel *channel, const char *check)
{
    json_t *changed = message_new("changed");
    json_put_text(changed, "check", check);
    char *subject = xasprintf("changed %s", check);
    channel_send_latest(channel, subject, changed);
    free(subject);
}
