#include "link/conversation/fix_messages.h"

#include <string.h>

#include "sys/clock.h"

const char *fix_read_id(const json_t *message, struct error *err)
{
    const char *id = json_get_text(message, "id");
    if (id && *id && strlen(id) <= FIX_ID_LENGTH_MAX)
        return id;
    error_invalid(err, "bad frame: a fix needs an id of at most %d bytes", FIX_ID_LENGTH_MAX);
    return NULL;
}

int fix_delay_read(struct fix_delay *delay, const json_t *message, struct error *err)
{
    const char *id = fix_read_id(message, err);
    if (!id)
        return -1;
    xstrset(&delay->id, id);
    delay->delay_ms = max_ms(0, min_ms(json_get_int(message, "delay_ms", 0), DURATION_MAX_MS));
    return 0;
}

void fix_delay_fini(struct fix_delay *delay)
{
    xstrset(&delay->id, NULL);
    delay->delay_ms = 0;
}

/* A fix that was delayed on its way must still end before the controller gives its slot away. */
static int64_t time_lost_ms(const struct fix_delay *delay, const char *id, const json_t *message)
{
    int64_t excused_ms = text_equal(id, delay->id) ? delay->delay_ms : 0;
    int64_t sent_ms = json_get_int(message, "sent_ms", 0),
            due_ms = clock_mono_ms() - FIX_TRANSIT_FREE_MS - excused_ms;
    return sent_ms > 0 && sent_ms < due_ms ? due_ms - sent_ms : 0;
}

/* A step's id names a folder on the host, so nothing else may pass for one. */
static bool is_step_id(const char *id)
{
    return id && strlen(id) == STEP_ID_LENGTH && strspn(id, "0123456789abcdef") == STEP_ID_LENGTH;
}

enum fix_arrival fix_read_request(const json_t *message, const struct fix_delay *delay,
                                  struct fix_request *request, struct error *err)
{
    *request = (struct fix_request){
        .id = fix_read_id(message, err),
        .check = json_get_text_or(message, "check", ""),
        .kind = json_get_text(message, "kind"),
        .input = json_object_get(message, "input"),
        .timeout_ms = min_ms(json_get_int(message, "timeout_ms", 0), DURATION_MAX_MS),
        .step = json_object_get(message, "step"),
    };
    if (!request->id)
        return FIX_MALFORMED;
    if (!request->kind || !json_is_object(request->input) || request->timeout_ms <= 0) {
        error_invalid(err, "bad frame: a fix needs a kind, an input and a timeout");
        return FIX_MALFORMED;
    }
    if (request->step && !is_step_id(json_get_text(request->step, "id"))) {
        error_invalid(err, "bad frame: a fix's step needs an id of %d hex digits", STEP_ID_LENGTH);
        return FIX_MALFORMED;
    }

    int64_t lost_ms = time_lost_ms(delay, request->id, message);
    request->timeout_ms -= lost_ms;
    return lost_ms > request->timeout_ms ? FIX_TOO_LATE : FIX_IN_TIME;
}

int fix_read_lease(const json_t *message, struct lease_request *request, struct error *err)
{
    *request = (struct lease_request){.step = json_get_text(message, "step"),
                                      .keep = json_get_flag(message, "keep")};
    if (!is_step_id(request->step))
        return error_invalid(err, "bad frame: a lease needs a step of %d hex digits",
                             STEP_ID_LENGTH);
    return 0;
}

static void put_if_any(json_t *message, const char *key, const char *text)
{
    if (text)
        json_put_text(message, key, text);
}

void fix_send_lease_state(struct channel *channel, const struct lease_answer *answer)
{
    json_t *state = message_new("lease_state");
    json_put_text(state, "step", answer->step);
    json_put_text(state, "state", answer->state);
    put_if_any(state, "error", answer->error);
    channel_send(channel, state);
}

void fix_send_answer(struct channel *channel, const struct fix_answer *answer)
{
    json_t *result = message_new("fix_result");
    json_put_text(result, "id", answer->id);
    json_put_text(result, "outcome", answer->outcome);
    put_if_any(result, "error", answer->error);
    put_if_any(result, "output", answer->output);
    put_if_any(result, "unsaved", answer->unsaved);
    if (answer->untouched)
        json_put_flag(result, "untouched", true);
    channel_send(channel, result);
}

void fix_send_fetch(struct channel *channel, const struct fetch_request *request)
{
    json_t *fetch = message_new("fetch");
    json_put_text(fetch, "fix", request->fix_id);
    json_put_text(fetch, "sha256", request->sha256);
    json_put_int(fetch, "offset", (int64_t)request->offset);
    json_put_int(fetch, "length", (int64_t)request->length);
    channel_send(channel, fetch);
}

void fix_send_csr(struct channel *channel, const char *fix_id, const char *csr)
{
    channel_send(channel, json_pack("{ss ss ss}", "type", "sign", "fix", fix_id, "csr", csr));
}
