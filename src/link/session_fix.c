/* A session's messages about fixes, their files and their certificates. */
#include <string.h>

#include "link/session_state.h"
#include "sys/clock.h"

static const char *read_id(const json_t *message, struct error *err)
{
    const char *id = json_get_text(message, "id");
    if (id && *id && strlen(id) <= FIX_ID_LENGTH_MAX)
        return id;
    error_invalid(err, "bad frame: a fix needs an id of at most %d bytes", FIX_ID_LENGTH_MAX);
    return NULL;
}

int session_on_fix_delayed(void *context, json_t *message, struct error *err)
{
    struct session *session = context;
    const char *id = read_id(message, err);
    if (!id)
        return -1;
    xstrset(&session->delayed_fix, id);
    session->fix_delay_ms =
        max_ms(0, min_ms(json_get_int(message, "delay_ms", 0), DURATION_MAX_MS));
    return 0;
}

/* A fix that was held up on its way must still end before the controller gives its slot away. */
static int64_t time_lost_ms(const struct session *session, const char *id, const json_t *message)
{
    int64_t excused_ms = text_equal(id, session->delayed_fix) ? session->fix_delay_ms : 0;
    int64_t sent_ms = json_get_int(message, "sent_ms", 0),
            due_ms = clock_mono_ms() - FIX_TRANSIT_FREE_MS - excused_ms;
    return sent_ms > 0 && sent_ms < due_ms ? due_ms - sent_ms : 0;
}

int session_on_fix(void *context, json_t *message, struct error *err)
{
    const struct session *session = context;
    struct fix_request request = {
        .id = read_id(message, err),
        .check = json_get_text_or(message, "check", ""),
        .kind = json_get_text(message, "kind"),
        .input = json_object_get(message, "input"),
        .timeout_ms = min_ms(json_get_int(message, "timeout_ms", 0), DURATION_MAX_MS),
    };
    if (!request.id)
        return -1;
    if (!request.kind || !json_is_object(request.input) || request.timeout_ms <= 0)
        return error_invalid(err, "bad frame: a fix needs a kind, an input and a timeout");

    int64_t lost_ms = time_lost_ms(session, request.id, message);
    request.timeout_ms -= lost_ms;
    if (lost_ms > request.timeout_ms) /* Better never started than cut off midway. */
        session->config.handlers->ask_fix(session->config.context, request.id);
    else
        session->config.handlers->fix(session->config.context, &request);
    return 0;
}

int session_on_ask_fix(void *context, json_t *message, struct error *err)
{
    const struct session *session = context;
    const char *id = read_id(message, err);
    if (!id)
        return -1;
    session->config.handlers->ask_fix(session->config.context, id);
    return 0;
}

int session_on_fetch_refused(void *context, json_t *message, struct error *err)
{
    (void)err;
    const struct session_config *config = &((struct session *)context)->config;
    if (config->handlers->fetch_refused)
        config->handlers->fetch_refused(config->context, json_get_text_or(message, "sha256", ""),
                                        json_get_text_or(message, "error", "no reason given"),
                                        json_get_flag(message, "again"));
    return 0;
}

int session_on_signed(void *context, json_t *message, struct error *err)
{
    (void)err;
    const struct session_config *config = &((struct session *)context)->config;
    if (config->handlers->signed_for)
        config->handlers->signed_for(config->context, json_get_text_or(message, "fix", ""),
                                     message);
    return 0;
}

int session_on_chunk(struct session *session, const struct frame *frame, struct error *err)
{
    struct chunk chunk;
    if (chunk_read(frame, &chunk, err) < 0)
        return -1;
    if (session->config.handlers->chunk)
        session->config.handlers->chunk(session->config.context, &chunk);
    return 0;
}

void session_answer_fix(struct session *session, const struct fix_answer *answer)
{
    if (session->state != SESSION_ONLINE)
        return;
    channel_send(session->channel,
                 json_pack("{ss ss ss so* so*}", "type", "fix_result", "id", answer->id, "outcome",
                           answer->outcome, "error",
                           answer->error ? json_text(answer->error) : NULL, "output",
                           answer->output ? json_text(answer->output) : NULL));
}

void session_fetch(struct session *session, const struct fetch_request *request)
{
    if (session->state != SESSION_ONLINE)
        return;
    json_t *fetch = message_new("fetch");
    json_put_text(fetch, "fix", request->fix_id);
    json_put_text(fetch, "sha256", request->sha256);
    json_put_int(fetch, "offset", (int64_t)request->offset);
    json_put_int(fetch, "length", (int64_t)request->length);
    channel_send(session->channel, fetch);
}

void session_sign(struct session *session, const char *fix_id, const char *csr)
{
    if (session->state == SESSION_ONLINE)
        channel_send(session->channel,
                     json_pack("{ss ss ss}", "type", "sign", "fix", fix_id, "csr", csr));
}

int64_t session_download_rate(const struct session *session)
{
    int64_t rate = json_get_int(session->settings, "download_rate", 0);
    return rate > 0 ? rate : 0;
}
