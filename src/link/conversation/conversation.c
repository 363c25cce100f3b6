#include "link/conversation/conversation.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "link/conversation/clock_watch.h"
#include "link/conversation/fix_messages.h"
#include "sys/clock.h"

/* These apply until the first "configure", and in place of a value that makes no sense. */
#define DEFAULT_PERIOD_MS SECOND_MS
#define DEFAULT_LINK_TIMEOUT_MS (30 * SECOND_MS)

enum conversation_state {
    CONVERSATION_CLOSED,
    CONVERSATION_JOINING,
    CONVERSATION_GREETING,
    CONVERSATION_ONLINE,
};

struct conversation {
    const struct session_config *config;
    struct known_controllers *controllers;
    struct probing *probing;

    char instance[33]; /* Random, so that the controller can tell two runs of an agent apart. */
    struct clock_watch clock;
    json_t *settings; /* Of the last "configure". */

    /* The present connection. */
    struct channel *channel;
    enum conversation_state state;
    bool dismissed;
    bool owes_renewed;
    struct fix_delay fix_delay;
    struct conversation_outcome *outcome; /* The caller's, during conversation_hear(). */
};

struct conversation *conversation_new(const struct conversation_parts *parts)
{
    struct conversation *conversation = NEW(struct conversation);
    conversation->config = parts->config;
    conversation->controllers = parts->controllers;
    conversation->probing = parts->probing;

    char instance[sizeof(conversation->instance) / 2];
    random_fill(instance, sizeof(instance));
    hex_encode(conversation->instance, instance, sizeof(instance));
    return conversation;
}

void conversation_free(struct conversation *conversation)
{
    fix_delay_fini(&conversation->fix_delay);
    json_decref(conversation->settings);
    free(conversation);
}

static int send_join(struct conversation *conversation, struct error *err)
{
    const struct session_config *config = conversation->config;
    char *request = pki_request_new(config->credentials->key, err);
    if (!request)
        return -1;
    json_t *join = message_new("join");
    json_put_int(join, "protocol", PROTOCOL_VERSION);
    json_put_text(join, "secret", config->token->secret);
    json_put_text(join, "subcloud", config->subcloud);
    json_put_text(join, "host", config->host);
    json_put_text(join, "csr", request);
    channel_send(conversation->channel, join);
    free(request);
    return 0;
}

static void send_hello(struct conversation *conversation)
{
    const struct credentials *credentials = conversation->config->credentials;
    json_t *hello = message_new("hello");
    json_put_int(hello, "protocol", PROTOCOL_VERSION);
    json_put_text(hello, "version", MUSTER_VERSION);
    json_put_text(hello, "boot_id", conversation->config->boot_id);
    json_put_text(hello, "instance", conversation->instance);
    clock_watch_tell(&conversation->clock, hello);
    json_put_flag(hello, "read_only", conversation->config->read_only);
    json_put_flag(hello, "paced", true);
    json_put_flag(hello, "undo", conversation->config->handlers->lease != NULL);
    json_put_int(hello, "epoch", credentials->epoch);
    json_put(hello, "roots", json_incref(credentials->roots));
    json_put_flag(hello, "unsaved", credentials->is_saving || credentials->unsaved);
    json_put_text(hello, "addresses_hash",
                  message_hash_text(json_hash(conversation->controllers->lists)).text);
    channel_send(conversation->channel, hello);
}

int conversation_open(struct conversation *conversation, struct channel *channel, struct error *err)
{
    conversation->channel = channel;
    probing_open(conversation->probing, channel);
    conversation->state = conversation->config->credentials->certificate ? CONVERSATION_GREETING
                                                                         : CONVERSATION_JOINING;
    if (conversation->state == CONVERSATION_JOINING)
        return send_join(conversation, err);
    send_hello(conversation);
    return 0;
}

void conversation_go_online(struct conversation *conversation)
{
    conversation->state = CONVERSATION_ONLINE;
}

void conversation_close(struct conversation *conversation)
{
    conversation->channel = NULL;
    conversation->state = CONVERSATION_CLOSED;
    conversation->dismissed = conversation->owes_renewed = false;
    fix_delay_fini(&conversation->fix_delay);
    probing_close(conversation->probing);
}

bool conversation_was_dismissed(const struct conversation *conversation)
{
    return conversation->dismissed;
}

void conversation_send_pulse(struct conversation *conversation, struct pulse pulse)
{
    channel_send_pulse(conversation->channel, FRAME_PULSE, pulse);
    clock_watch_tell_if_set(&conversation->clock, conversation->channel);
}

static int on_goodbye(void *context, json_t *message, struct error *err)
{
    struct conversation *conversation = context;
    conversation->dismissed = true;
    return message_goodbye_error(message, err);
}

static int on_joined(void *context, json_t *message, struct error *err)
{
    struct conversation *conversation = context;
    const struct session_config *config = conversation->config;
    if (credentials_adopt(config->credentials, message, config->token, err) < 0)
        return -1;
    conversation->outcome->type = OUTCOME_JOINED;
    return 0;
}

static int accept_epoch(struct conversation *conversation, int64_t epoch, struct error *err)
{
    struct credentials *credentials = conversation->config->credentials;
    if (epoch < credentials->epoch)
        return error_set(err,
                         "its epoch %" PRId64 " is lower than the %" PRId64 " seen before, so it "
                         "runs on older data; to follow it anyway, delete %s/epoch and restart",
                         epoch, credentials->epoch, credentials->folder);
    if (epoch > credentials->epoch)
        conversation->outcome->changed_files = STATE_EPOCH;
    credentials->epoch = epoch;
    return 0;
}

static int on_addresses(void *context, json_t *message, struct error *err)
{
    (void)err;
    struct conversation *conversation = context;
    if (known_controllers_replace(conversation->controllers, message))
        conversation->outcome->changed_files = STATE_CONTROLLERS;
    conversation->outcome->type = OUTCOME_ADDRESSES;
    return 0;
}

/* `settings` may be NULL, which gives the defaults. */
static struct link_settings read_settings(const json_t *settings)
{
    int64_t rate = json_get_int(settings, "download_rate", 0);
    return (struct link_settings){
        .period_ms = message_duration_or(settings, "period_ms", DEFAULT_PERIOD_MS),
        .timeout_ms = message_duration_or(settings, "link_timeout_ms", DEFAULT_LINK_TIMEOUT_MS),
        .networks = json_object_get(settings, "networks"),
        .download_rate = rate > 0 ? rate : 0,
    };
}

static int on_welcome(void *context, json_t *message, struct error *err)
{
    struct conversation *conversation = context;
    struct conversation_outcome *outcome = conversation->outcome;
    if (channel_datagram_key(conversation->channel, &outcome->pulse_key, err) < 0 ||
        accept_epoch(conversation, json_get_int(message, "epoch", 0), err) < 0)
        return -1;
    if (json_get_flag(message, "paced"))
        channel_pace(conversation->channel);
    int64_t their_wall_ms = json_get_int(message, "wall_ms", 0);
    if (their_wall_ms > 0)
        clock_watch_compare(&conversation->clock, conversation->config, their_wall_ms);
    outcome->type = OUTCOME_WELCOME;
    outcome->settings = read_settings(NULL);
    return 0;
}

static int on_configure(void *context, json_t *message, struct error *err)
{
    (void)err;
    struct conversation *conversation = context;
    json_set_ref(&conversation->settings, json_object_get(message, "settings"));
    conversation->outcome->type = OUTCOME_SETTINGS;
    conversation->outcome->settings = read_settings(conversation->settings);
    return 0;
}

static int on_renew(void *context, json_t *message, struct error *err)
{
    struct conversation *conversation = context;
    struct credentials *credentials = conversation->config->credentials;
    if (credentials_renew(credentials, message, conversation->config->token, err) < 0)
        return -1;
    if (json_get_text(message, "certificate"))
        session_report(
            conversation->config, false, "renewed the certificate, until %s",
            time_text(pki_certificate_dates(credentials->certificate).until_wall_ms).text);
    conversation->outcome->changed_files = STATE_IDENTITY;
    if (conversation->state == CONVERSATION_GREETING)
        conversation->outcome->type = OUTCOME_CERTIFICATE;
    else
        conversation->owes_renewed = true;
    return 0;
}

void conversation_end_renewal(struct conversation *conversation)
{
    if (conversation->owes_renewed) {
        json_t *renewed = message_new("renewed");
        json_put_flag(renewed, "unsaved", conversation->config->credentials->unsaved != NULL);
        channel_send(conversation->channel, renewed);
    }
    conversation->owes_renewed = false;
    probing_notice_certificate(conversation->probing);
}

static int on_probe(void *context, json_t *message, struct error *err)
{
    const struct conversation *conversation = context;
    return probe_requests_add(&conversation->probing->requests, message, err);
}

static int on_forget(void *context, json_t *message, struct error *err)
{
    struct conversation *conversation = context;
    const char *check = json_get_text(message, "check");
    if (!check)
        return error_invalid(err, "bad frame: a forget needs a check");
    probing_forget(conversation->probing, check);
    return 0;
}

static int on_fix_delayed(void *context, json_t *message, struct error *err)
{
    struct conversation *conversation = context;
    return fix_delay_read(&conversation->fix_delay, message, err);
}

static int on_fix(void *context, json_t *message, struct error *err)
{
    const struct conversation *conversation = context;
    const struct session_config *config = conversation->config;
    struct fix_request request;
    enum fix_arrival arrival = fix_read_request(message, &conversation->fix_delay, &request, err);
    if (arrival == FIX_MALFORMED)
        return -1;
    if (arrival == FIX_TOO_LATE) /* The answer will be that it was never started. */
        config->handlers->ask_fix(config->context, request.id);
    else
        config->handlers->fix(config->context, &request);
    return 0;
}

static int on_ask_fix(void *context, json_t *message, struct error *err)
{
    const struct conversation *conversation = context;
    const char *id = fix_read_id(message, err);
    if (!id)
        return -1;
    conversation->config->handlers->ask_fix(conversation->config->context, id);
    return 0;
}

static int on_lease(void *context, json_t *message, struct error *err)
{
    const struct session_config *config = ((struct conversation *)context)->config;
    struct lease_request request;
    if (fix_read_lease(message, &request, err) < 0)
        return -1;
    if (config->handlers->lease)
        config->handlers->lease(config->context, &request);
    return 0;
}

static int on_fetch_refused(void *context, json_t *message, struct error *err)
{
    (void)err;
    const struct session_config *config = ((struct conversation *)context)->config;
    if (config->handlers->fetch_refused)
        config->handlers->fetch_refused(config->context, json_get_text_or(message, "sha256", ""),
                                        json_get_text_or(message, "error", "no reason given"),
                                        json_get_flag(message, "again"));
    return 0;
}

static int on_signed(void *context, json_t *message, struct error *err)
{
    (void)err;
    const struct session_config *config = ((struct conversation *)context)->config;
    if (config->handlers->signed_for)
        config->handlers->signed_for(config->context, json_get_text_or(message, "fix", ""),
                                     message);
    return 0;
}

static int on_chunk(struct conversation *conversation, const struct frame *frame, struct error *err)
{
    struct chunk chunk;
    if (chunk_read(frame, &chunk, err) < 0)
        return -1;
    if (conversation->config->handlers->chunk)
        conversation->config->handlers->chunk(conversation->config->context, &chunk);
    return 0;
}

static const struct message_handler while_joining[] = {
    {"joined", on_joined},
    {"goodbye", on_goodbye},
    {0},
};

static const struct message_handler while_greeting[] = {
    {"welcome", on_welcome},
    {"renew", on_renew},
    {"goodbye", on_goodbye},
    {0},
};

static const struct message_handler while_online[] = {
    {"probe", on_probe},
    {"forget", on_forget},
    {"fix", on_fix},
    {"fix_delayed", on_fix_delayed},
    {"ask_fix", on_ask_fix},
    {"lease", on_lease},
    {"fetch_refused", on_fetch_refused},
    {"signed", on_signed},
    {"configure", on_configure},
    {"addresses", on_addresses},
    {"renew", on_renew},
    {"goodbye", on_goodbye},
    {0},
};

static const struct message_handler *const handlers_by_state[] = {
    [CONVERSATION_JOINING] = while_joining,
    [CONVERSATION_GREETING] = while_greeting,
    [CONVERSATION_ONLINE] = while_online,
};

int conversation_hear(struct conversation *conversation, const struct frame *frame,
                      struct conversation_outcome *outcome, struct error *err)
{
    assert(conversation->state != CONVERSATION_CLOSED);
    *outcome = (struct conversation_outcome){.type = OUTCOME_NONE};
    if (frame->type == FRAME_CHUNK && conversation->state == CONVERSATION_ONLINE)
        return on_chunk(conversation, frame, err);
    if (frame->type != FRAME_MESSAGE) /* An echo has done its work by arriving. */
        return 0;
    conversation->outcome = outcome;
    int rc = message_dispatch(handlers_by_state[conversation->state], frame, conversation, err);
    conversation->outcome = NULL;
    return rc;
}
