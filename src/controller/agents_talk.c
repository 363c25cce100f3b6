/* Turns an agent's messages into calls to the core, and the core's actions into messages. */
#include <inttypes.h>

#include "controller/agents_state.h"
#include "sys/clock.h"
#include "sys/pki.h"

int talk_check_protocol(const json_t *message, struct error *err)
{
    /* A newer agent is let in: the welcome tells it which version to fall back to. */
    if (json_get_int(message, "protocol", 0) >= PROTOCOL_VERSION)
        return 0;
    return error_invalid(err, "this controller speaks protocol version %d; upgrade the agent",
                         PROTOCOL_VERSION);
}

static void welcome(struct peer *peer, const json_t *hello)
{
    json_t *message = message_new("welcome");
    json_put_int(message, "protocol", PROTOCOL_VERSION);
    json_put_int(message, "epoch", (int64_t)peer->agents->config.core->epoch);
    json_put_int(message, "wall_ms", clock_now().wall_ms);
    if (json_get_flag(hello, "paced")) {
        json_put_flag(message, "paced", true);
        channel_pace(peer->channel);
    }
    channel_send(peer->channel, message);
    peer_enter(peer, PEER_ADMITTED);
}

/* Until agents have confirmed our clock, this one's word is enough to let it in and be counted. */
static bool has_expired(struct core *core, const X509 *certificate, int64_t their_wall_ms)
{
    struct instant now = clock_now();
    int64_t until_wall_ms = pki_certificate_dates(certificate).until_wall_ms;
    return core_trusts_clock(core, now) && now.wall_ms >= until_wall_ms &&
           (core->wall_clock.confirmed || their_wall_ms >= until_wall_ms);
}

static int open_link(struct peer *peer, const json_t *message, struct error *err)
{
    const struct agents_config *config = &peer->agents->config;
    struct agent_name name;
    X509 *certificate = channel_peer_certificate(peer->channel);
    if (!certificate)
        return error_as(err, ERROR_DENIED, "a hello needs a client certificate: join first");
    if (authority_read_name(certificate, &name, err) < 0)
        return -1;

    /* The agent would refuse our welcome, so do not show it as online in between. */
    int64_t seen = json_get_int(message, "epoch", 0);
    if (seen > (int64_t)config->core->epoch)
        return error_as(err, ERROR_UNAVAILABLE,
                        "the controller's epoch %" PRIu64 " is lower than the %" PRId64 " that "
                        "%s/%s has seen, so it runs on older data; to follow it anyway, delete "
                        "the file `epoch` in the agent's state folder and restart the agent",
                        config->core->epoch, seen, name.subcloud, name.host);

    struct digest key = pki_certificate_key_fingerprint(certificate);
    const struct hello hello = {
        .subcloud = name.subcloud,
        .host = name.host,
        .key = key.hex,
        .peer = peer->address,
        .version = json_get_text(message, "version"),
        .boot_id = json_get_text(message, "boot_id"),
        .instance = json_get_text(message, "instance"),
        .wall_ms = json_get_int(message, "wall_ms", 0),
        .read_only = json_get_flag(message, "read_only"),
    };
    const X509 *signer = authority_find_signer(config->authority, certificate);
    if (!signer || has_expired(config->core, certificate, hello.wall_ms))
        return renewal_rescue(peer, &hello, signer != NULL, err);

    struct datagram_key pulse_key;
    if (channel_datagram_key(peer->channel, &pulse_key, err) < 0 ||
        link_open(config->core, peer->id, &hello, clock_now(), err) < 0)
        return -1;
    pulse_keys_add(config->pulse_keys, &hello, &pulse_key);
    renewal_begin(peer, message, signer);
    welcome(peer, message);
    bulletin_greet(peer, message);
    return 0;
}

static int on_hello(void *context, json_t *message, struct error *err)
{
    struct peer *peer = context;
    struct error why;
    if (talk_check_protocol(message, err) < 0)
        return -1;
    if (open_link(peer, message, &why) < 0)
        peer_refuse(peer, &peer->agents->logs.hello, "an agent", &why);
    return 0;
}

static int on_result(void *context, json_t *message, struct error *err)
{
    struct peer *peer = context;
    struct probe_result result = {
        .check = json_get_text(message, "check"),
        .request = (uint64_t)json_get_int(message, "request", 0),
    };
    if (!result.check)
        return error_invalid(err, "bad frame: a result needs a check");

    struct error refusal;
    json_t *facts = json_object_get(message, "facts");
    if (peer->excess) {
        error_set(&refusal, "the agent's answer is refused: %s", peer->excess->text);
        result.error = refusal.text;
    } else if (json_is_object(facts)) {
        result.facts = facts;
    } else if (json_get_flag(message, "unchanged")) {
        result.unchanged = true;
    } else {
        result.error_class = json_get_text_or(message, "error_class", "failed");
        result.error = json_get_text_or(message, "error", "the agent's answer holds no facts");
    }
    struct instant now = clock_now();
    fix_note_clock(peer, message, now.mono_ms);
    link_probe_result(peer->agents->config.core, peer->id, &result, now);
    return 0;
}

static int on_changed(void *context, json_t *message, struct error *err)
{
    struct peer *peer = context;
    const char *check = json_get_text(message, "check");
    if (!check)
        return error_invalid(err, "bad frame: a change needs a check");
    link_noticed_change(peer->agents->config.core, peer->id, check, clock_now());
    return 0;
}

static int on_clock(void *context, json_t *message, struct error *err)
{
    (void)err;
    struct peer *peer = context;
    link_clock(peer->agents->config.core, peer->id, json_get_int(message, "wall_ms", 0),
               clock_now());
    return 0;
}

static int on_pulse(struct peer *peer, const struct frame *frame, struct error *err)
{
    struct pulse pulse;
    if (pulse_read(frame, &pulse, err) < 0)
        return -1;
    link_pulse(peer->agents->config.core, peer->id, pulse.counter, clock_now());
    if (pulse.wants_echo)
        channel_send_pulse(peer->channel, FRAME_ECHO, (struct pulse){.counter = pulse.counter});
    return 0;
}

static const struct message_handler from_strangers[] = {
    {"hello", on_hello},
    {"join", join_begin},
    {0},
};

static const struct message_handler from_agents[] = {
    {"result", on_result},
    {"changed", on_changed},
    {"clock", on_clock},
    {"renewed", renewal_take_answer},
    {"fix_result", fix_take_result},
    {"fetch", fix_serve_fetch},
    {"sign", fix_serve_sign},
    {0},
};

int talk_hear(struct peer *peer, const struct frame *frame, struct error *err)
{
    if (peer->state == PEER_INTRODUCING && frame->type == FRAME_MESSAGE)
        return message_dispatch(from_strangers, frame, peer, err);
    if (peer->state == PEER_ADMITTED && frame->type == FRAME_MESSAGE)
        return traffic_dispatch(peer, from_agents, frame, err);
    if (peer->state == PEER_ADMITTED && frame->type == FRAME_PULSE)
        return on_pulse(peer, frame, err);
    return 0;
}

static void send_probe(struct peer *peer, const struct action *action)
{
    json_t *probe = message_new("probe");
    json_put_text(probe, "check", action->name);
    json_put_int(probe, "request", (int64_t)action->probe.request);
    json_put_text(probe, "kind", action->probe.kind);
    json_put(probe, "input", json_incref(action->body));
    json_put_int(probe, "timeout_ms", action->probe.timeout_ms);
    if (action->probe.known_hash)
        json_put_text(probe, "known_hash", message_hash_text(action->probe.known_hash).text);
    if (channel_send_latest(peer->channel, action->name, probe))
        return;

    const struct probe_result result = {
        .check = action->name,
        .request = action->probe.request,
        .error_class = "failed",
        .error = "the check is larger than the link's limit for a frame",
    };
    link_probe_result(peer->agents->config.core, peer->id, &result, clock_now());
}

static json_t *message_of(const char *type, const char *key, json_t *value)
{
    json_t *message = message_new(type);
    json_put(message, key, value);
    return message;
}

void talk_act(struct peer *peer, const struct action *action)
{
    struct error why;
    switch (action->type) {
    case ACTION_CONFIGURE:
        channel_send(peer->channel, message_of("configure", "settings", json_incref(action->body)));
        break;
    case ACTION_PROBE:
        send_probe(peer, action);
        break;
    case ACTION_FORGET:
        channel_send_latest(peer->channel, action->name,
                            message_of("forget", "check", json_text(action->name)));
        break;
    case ACTION_CLOSE:
        error_set(&why, "%s", action->text);
        peer_dismiss(peer, &why);
        break;
    case ACTION_FIX:
        fix_send(peer, action);
        break;
    case ACTION_ASK_FIX:
        channel_send(peer->channel, message_of("ask_fix", "id", json_text(action->text)));
        break;
    case ACTION_COMMIT:
    case ACTION_READ_REVISION:
    case ACTION_LOG:
    case ACTION_ALARM:
    case ACTION_POLL:
    case ACTION_RECOVER:
        break; /* Not addressed to a link. */
    }
}
