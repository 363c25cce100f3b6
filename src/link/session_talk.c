/* What a session says to the controller, and what it does with each message that it gets. */
#include <inttypes.h>
#include <stdlib.h>

#include "link/session_state.h"
#include "sys/clock.h"

/* Until the first "configure", and in place of a value that makes no sense. */
#define DEFAULT_PERIOD_MS SECOND_MS
#define DEFAULT_LINK_TIMEOUT_MS (30 * SECOND_MS)
#define DEFAULT_PROBE_TIMEOUT_MS (30 * SECOND_MS)

#define CLOCK_TOLERANCE_MS MINUTE_MS
#define CLOCK_STEP_MS (2 * SECOND_MS)

static int send_join(struct session *session, struct error *err)
{
    const struct session_config *config = &session->config;
    char *request = pki_request_new(config->credentials->key, err);
    if (!request)
        return -1;
    json_t *join = message_new("join");
    json_put_int(join, "protocol", PROTOCOL_VERSION);
    json_put_text(join, "secret", config->token->secret);
    json_put_text(join, "subcloud", config->subcloud);
    json_put_text(join, "host", config->host);
    json_put_text(join, "csr", request);
    channel_send(session->channel, join);
    free(request);
    return 0;
}

static void tell_time(struct session *session, json_t *message)
{
    struct instant now = clock_now();
    json_put_int(message, "wall_ms", now.wall_ms);
    session->told_offset_ms = now.wall_ms - now.mono_ms;
}

static void send_hello(struct session *session)
{
    json_t *hello = message_new("hello");
    json_put_int(hello, "protocol", PROTOCOL_VERSION);
    json_put_text(hello, "version", MUSTER_VERSION);
    json_put_text(hello, "boot_id", session->config.boot_id);
    json_put_text(hello, "instance", session->instance);
    tell_time(session, hello);
    json_put_flag(hello, "read_only", session->config.read_only);
    json_put_flag(hello, "paced", true);
    json_put_int(hello, "epoch", session->config.credentials->epoch);
    json_put(hello, "roots", json_incref(session->config.credentials->roots));
    json_put_flag(hello, "unsaved", session->config.credentials->unsaved != NULL);
    json_put_text(hello, "addresses_hash",
                  message_hash_text(json_hash(session->controllers.lists)).text);
    channel_send(session->channel, hello);
}

int session_introduce(struct session *session, struct error *err)
{
    if (session->state == SESSION_JOINING)
        return send_join(session, err);
    send_hello(session);
    return 0;
}

void session_send_pulse(struct session *session, struct pulse pulse)
{
    channel_send_pulse(session->channel, FRAME_PULSE, pulse);

    /* A link can last for months, so a clock that is set right must not wait for the next hello. */
    struct instant now = clock_now();
    if (imaxabs(now.wall_ms - now.mono_ms - session->told_offset_ms) >= CLOCK_STEP_MS) {
        json_t *clock = message_new("clock");
        tell_time(session, clock);
        channel_send(session->channel, clock);
    }
}

static int on_goodbye(void *context, json_t *message, struct error *err)
{
    struct session *session = context;
    session->dismissed = true;
    return message_goodbye_error(message, err);
}

static int on_joined(void *context, json_t *message, struct error *err)
{
    struct session *session = context;
    const struct session_config *config = &session->config;
    if (credentials_adopt(config->credentials, message, config->token, err) < 0)
        return -1;
    session_report(session, false, "joined as %s/%s", config->credentials->subcloud,
                   config->credentials->host);
    session_redial(session);
    return 0;
}

static int accept_epoch(struct session *session, int64_t epoch, struct error *err)
{
    struct credentials *credentials = session->config.credentials;
    if (epoch < credentials->epoch)
        return error_set(err,
                         "its epoch %" PRId64 " is lower than the %" PRId64 " seen before, so it "
                         "runs on older data; to follow it anyway, delete %s/epoch and restart",
                         epoch, credentials->epoch, credentials->folder);
    if (epoch == credentials->epoch && !session->epoch_is_unsaved)
        return 0;

    /* A host with a full disk is one that the operator needs to hear from. */
    struct error problem;
    bool failed = credentials_save_epoch(credentials, epoch, &problem) < 0;
    if (failed && !session->epoch_is_unsaved)
        session_report(session, true, "%s; going on without it", problem.text);
    session->epoch_is_unsaved = failed;
    return 0;
}

static void compare_clocks(struct session *session, int64_t their_wall_ms)
{
    int64_t ahead_ms = clock_now().wall_ms - their_wall_ms;
    bool is_off = imaxabs(ahead_ms) > CLOCK_TOLERANCE_MS;
    if (is_off && !session->clock_is_off)
        session_report(session, true,
                       "this machine's clock is %s %s the controller's; the link does not depend "
                       "on it, but times in this log do",
                       duration_rough(imaxabs(ahead_ms)).text,
                       ahead_ms > 0 ? "ahead of" : "behind");
    session->clock_is_off = is_off;
}

static void save_controllers(struct session *session, bool was_unsaved)
{
    struct error problem;
    if (known_controllers_save(&session->controllers, session->config.credentials, &problem) < 0 &&
        !was_unsaved)
        session_report(session, true,
                       "cannot save the controllers' addresses: %s; going on from memory",
                       problem.text);
}

static int on_addresses(void *context, json_t *message, struct error *err)
{
    (void)err;
    struct session *session = context;
    bool was_unsaved = session->controllers.unsaved;
    known_controllers_replace(&session->controllers, message);
    json_t *all =
        known_controllers_addresses(&session->controllers, session->config.credentials->addresses);
    dial_set_addresses(session->dial, all);
    json_decref(all);
    save_controllers(session, was_unsaved);
    return 0;
}

static int on_welcome(void *context, json_t *message, struct error *err)
{
    struct session *session = context;
    struct datagram_key key;
    if (accept_epoch(session, json_get_int(message, "epoch", 0), err) < 0 ||
        channel_datagram_key(session->channel, &key, err) < 0)
        return -1;
    udp_pulser_set_key(session->pulser, &key);
    if (json_get_flag(message, "paced"))
        channel_pace(session->channel);
    int64_t their_wall_ms = json_get_int(message, "wall_ms", 0);
    if (their_wall_ms > 0)
        compare_clocks(session, their_wall_ms);
    save_controllers(session, true);
    session_welcomed(session);
    session_set_pace(session, DEFAULT_PERIOD_MS, DEFAULT_LINK_TIMEOUT_MS);
    return 0;
}

static int64_t duration_or(const json_t *object, const char *key, int64_t fallback_ms)
{
    int64_t ms = json_get_int(object, key, 0);
    return ms > 0 && ms <= DURATION_MAX_MS ? ms : fallback_ms;
}

static int on_configure(void *context, json_t *message, struct error *err)
{
    (void)err;
    struct session *session = context;
    json_hold(&session->settings, json_object_get(message, "settings"));
    int64_t period_ms = duration_or(session->settings, "period_ms", DEFAULT_PERIOD_MS);
    udp_pulser_configure(session->pulser, json_object_get(session->settings, "networks"),
                         period_ms);
    session_set_pace(session, period_ms,
                     duration_or(session->settings, "link_timeout_ms", DEFAULT_LINK_TIMEOUT_MS));
    return 0;
}

static int on_probe(void *context, json_t *message, struct error *err)
{
    struct session *session = context;
    const struct session_probe probe = {
        .request = (uint64_t)json_get_int(message, "request", 0),
        .check = json_get_text(message, "check"),
        .kind = json_get_text(message, "kind"),
        .input = json_object_get(message, "input"),
        .timeout_ms = duration_or(message, "timeout_ms", DEFAULT_PROBE_TIMEOUT_MS),
    };
    if (!probe.check || !probe.kind || !json_is_object(probe.input))
        return error_invalid(err, "bad frame: a probe needs a check, a kind and an input");
    json_put(session->probes, probe.check, json_incref(message));
    if (text_equal(probe.kind, SESSION_CERTIFICATE_KIND))
        session_probe_certificate(session, &probe);
    else
        session->config.handlers->probe(session->config.context, &probe);
    return 0;
}

static int on_forget(void *context, json_t *message, struct error *err)
{
    struct session *session = context;
    const char *check = json_get_text(message, "check");
    if (!check)
        return error_invalid(err, "bad frame: a forget needs a check");
    json_object_del(session->probes, check);
    json_object_del(session->certificate_checks, check);
    session->config.handlers->forget(session->config.context, check);
    return 0;
}

static const struct message_handler while_joining[] = {
    {"joined", on_joined},
    {"goodbye", on_goodbye},
    {0},
};

static const struct message_handler while_greeting[] = {
    {"welcome", on_welcome},
    {"renew", session_on_renew},
    {"goodbye", on_goodbye},
    {0},
};

static const struct message_handler while_online[] = {
    {"probe", on_probe},
    {"forget", on_forget},
    {"fix", session_on_fix},
    {"fix_delayed", session_on_fix_delayed},
    {"ask_fix", session_on_ask_fix},
    {"fetch_refused", session_on_fetch_refused},
    {"signed", session_on_signed},
    {"configure", on_configure},
    {"addresses", on_addresses},
    {"renew", session_on_renew},
    {"goodbye", on_goodbye},
    {0},
};

int session_hear(struct session *session, const struct frame *frame, struct error *err)
{
    if (frame->type == FRAME_CHUNK && session->state == SESSION_ONLINE)
        return session_on_chunk(session, frame, err);
    if (frame->type != FRAME_MESSAGE) /* An echo has done its work by arriving. */
        return 0;
    if (session->state == SESSION_ONLINE)
        return message_dispatch(while_online, frame, session, err);
    return message_dispatch(session->state == SESSION_JOINING ? while_joining : while_greeting,
                            frame, session, err);
}

/* The probe that awaits this answer, or NULL. */
static const json_t *awaiting(const struct session *session, const char *check, uint64_t request)
{
    const json_t *probe = json_object_get(session->probes, check);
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

void session_answer(struct session *session, const char *check, uint64_t request, json_t *facts)
{
    const json_t *probe = awaiting(session, check, request);
    if (!probe)
        return;
    json_t *result = result_new(check, request);
    if (text_equal(json_get_text(probe, "known_hash"), message_hash_text(json_hash(facts)).text))
        json_put_flag(result, "unchanged", true);
    else
        json_put(result, "facts", json_incref(facts));

    if (channel_send_latest(session->channel, check, result))
        json_object_del(session->probes, check);
    else
        session_answer_error(session, check, request, "failed",
                             "the facts are larger than the link's limit for a frame");
}

void session_answer_error(struct session *session, const char *check, uint64_t request,
                          const char *error_class, const char *error)
{
    if (!awaiting(session, check, request))
        return;
    json_t *result = result_new(check, request);
    json_put_text(result, "error_class", error_class);
    json_put_text(result, "error", error);
    channel_send_latest(session->channel, check, result);
    json_object_del(session->probes, check);
}

void session_notice_change(struct session *session, const char *check)
{
    if (session->state != SESSION_ONLINE)
        return;
    json_t *changed = message_new("changed");
    json_put_text(changed, "check", check);
    char *subject = xasprintf("changed %s", check);
    channel_send_latest(session->channel, subject, changed);
    free(subject);
}
