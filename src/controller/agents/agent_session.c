#include "controller/agents/agent_session.h"

#include <inttypes.h>
#include <stdlib.h>

#include "controller/agents/fix_sender.h"
#include "controller/agents/message_meter.h"
#include "core/link.h"
#include "link/wire/lease.h"
#include "sys/clock.h"
#include "sys/pki.h"

struct agent_session {
    struct core *core;
    struct connection *connection;
    uint64_t link_id; /* The core knows the link by the connection's id. */
    struct message_meter meter;
    struct cert_renewal *renewal;
    struct address_subscriber *addresses; /* Or NULL. */
    struct fix_sender *fix_sender;
    struct fix_requests *fix_requests;
    struct content_fetcher *content_fetcher;
};

static void send_welcome(struct agent_session *session, const json_t *hello)
{
    json_t *message = message_new("welcome");
    json_put_int(message, "protocol", PROTOCOL_VERSION);
    json_put_int(message, "epoch", (int64_t)core_epoch(session->core));
    json_put_int(message, "wall_ms", clock_now().wall_ms);
    if (json_get_flag(hello, "paced")) {
        json_put_flag(message, "paced", true);
        connection_pace(session->connection);
    }
    connection_send(session->connection, message);
}

static void admit(const struct agent_session_config *config, struct connection *connection,
                  const json_t *hello, const X509 *signer)
{
    struct agent_session *session = NEW(struct agent_session);
    *session = (struct agent_session){
        .core = config->core,
        .connection = connection,
        .link_id = connection_id(connection),
        .renewal = cert_renewal_new(config->renewals, connection, hello, signer),
        .fix_sender = fix_sender_new(config->core, connection),
        .fix_requests = fix_requests_new(&config->fix_sources, connection),
        .content_fetcher = content_fetcher_new(config->loop, connection),
    };
    send_welcome(session, hello);
    connection_admit(connection, session);
    session->addresses = address_list_subscribe(config->address_list, connection, hello);
}

void agent_session_free(void *context)
{
    struct agent_session *session = context;
    address_list_unsubscribe(session->addresses);
    content_fetcher_free(session->content_fetcher);
    fix_requests_free(session->fix_requests);
    fix_sender_free(session->fix_sender);
    cert_renewal_free(session->renewal);
    free(session);
}

/* Until agents have confirmed our clock, a certificate counts as expired only if the agent's clock
 * agrees. Otherwise the agent is let in, and its clock is counted with the others. */
static bool has_expired(struct core *core, const X509 *certificate, int64_t their_wall_ms)
{
    struct instant now = clock_now();
    int64_t until_wall_ms = pki_certificate_dates(certificate).until_wall_ms;
    return core_trusts_clock(core, now) && now.wall_ms >= until_wall_ms &&
           (core_clock_is_confirmed(core) || their_wall_ms >= until_wall_ms);
}

/* An agent that has seen a later epoch would refuse our welcome, so it must not show as online in
 * between. */
static int check_epoch(const struct core *core, const struct agent_name *name, const json_t *hello,
                       struct error *err)
{
    int64_t seen = json_get_int(hello, "epoch", 0);
    if (seen <= (int64_t)core_epoch(core))
        return 0;
    return error_as(err, ERROR_UNAVAILABLE,
                    "the controller's epoch %" PRIu64 " is lower than the %" PRId64 " that "
                    "%s/%s has seen, so it runs on older data; to follow it anyway, delete "
                    "the file `epoch` in the agent's state folder and restart the agent",
                    core_epoch(core), seen, name->subcloud, name->host);
}

int agent_session_open(const struct agent_session_config *config, struct connection *connection,
                       const json_t *message, struct error *err)
{
    struct agent_name name;
    X509 *certificate = connection_certificate(connection);
    if (!certificate)
        return error_as(err, ERROR_DENIED, "a hello needs a client certificate: join first");
    if (authority_read_name(certificate, &name, err) < 0 ||
        check_epoch(config->core, &name, message, err) < 0)
        return -1;

    struct digest key = pki_certificate_key_fingerprint(certificate);
    const struct hello hello = {
        .subcloud = name.subcloud,
        .host = name.host,
        .key = key.hex,
        .peer = connection_address(connection),
        .version = json_get_text(message, "version"),
        .boot_id = json_get_text(message, "boot_id"),
        .instance = json_get_text(message, "instance"),
        .wall_ms = json_get_int(message, "wall_ms", 0),
        .read_only = json_get_flag(message, "read_only"),
        .can_undo = json_get_flag(message, "undo"),
    };
    const X509 *signer = authority_find_signer(config->authority, certificate);
    if (!signer || has_expired(config->core, certificate, hello.wall_ms))
        return cert_renewals_replace_invalid(config->renewals, connection, &hello, signer != NULL,
                                             err);

    struct datagram_key pulse_key;
    if (connection_datagram_key(connection, &pulse_key, err) < 0 ||
        link_open(config->core, connection_id(connection), &hello, clock_now(), err) < 0)
        return -1;
    pulse_keys_add(config->pulse_keys, &hello, &pulse_key);
    admit(config, connection, message, signer);
    return 0;
}

static int on_result(void *context, json_t *message, struct error *err)
{
    struct agent_session *session = context;
    struct probe_result result = {
        .check = json_get_text(message, "check"),
        .request = (uint64_t)json_get_int(message, "request", 0),
        .stands = json_get_text(message, "stands") != NULL,
        .watched = text_equal(json_get_text(message, "stands"), STANDS_WATCHED),
    };
    if (!result.check)
        return error_invalid(err, "bad frame: a result needs a check");

    struct error refusal;
    json_t *facts = json_object_get(message, "facts");
    if (session->meter.excess) {
        error_set(&refusal, "the agent's answer is refused: %s", session->meter.excess->text);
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
    fix_sender_note_clock(session->fix_sender, message, now.mono_ms);
    if (!content_fetcher_take_result(session->content_fetcher, &result))
        link_probe_result(session->core, session->link_id, &result, now);
    return 0;
}

/* A note that was too large to read has lost its exceptions, and so speaks for no probe. */
static int on_unchanged(void *context, json_t *message, struct error *err)
{
    struct agent_session *session = context;
    const struct probe_note note = {
        .interval_ms = json_get_int(message, "interval_ms", 0),
        .age_ms = json_get_int(message, "age_ms", -1),
        .except = json_object_get(message, "except"),
    };
    if (note.interval_ms <= 0 || note.age_ms < 0 || note.age_ms > DURATION_MAX_MS)
        return error_invalid(err, "bad frame: a note needs an interval and an age");
    struct instant now = clock_now();
    fix_sender_note_clock(session->fix_sender, message, now.mono_ms);
    if (!session->meter.excess)
        link_probe_note(session->core, session->link_id, &note, now);
    return 0;
}

static int on_changed(void *context, json_t *message, struct error *err)
{
    struct agent_session *session = context;
    const char *check = json_get_text(message, "check");
    if (!check)
        return error_invalid(err, "bad frame: a change needs a check");
    link_noticed_change(session->core, session->link_id, check, clock_now());
    return 0;
}

static int on_clock(void *context, json_t *message, struct error *err)
{
    (void)err;
    struct agent_session *session = context;
    link_clock(session->core, session->link_id, json_get_int(message, "wall_ms", 0), clock_now());
    return 0;
}

static int on_renewed(void *context, json_t *message, struct error *err)
{
    (void)err;
    struct agent_session *session = context;
    cert_renewal_take_answer(session->renewal, message);
    return 0;
}

static int on_fix_result(void *context, json_t *message, struct error *err)
{
    struct agent_session *session = context;
    return fix_sender_take_result(session->fix_sender, message, err);
}

/* A state that a later agent may know, and we do not, is ignored. */
static int on_lease_state(void *context, json_t *message, struct error *err)
{
    static const char *const states[] = {
        [LEASE_RENEWED] = LEASE_WORD_RENEWED,
        [LEASE_KEPT] = LEASE_WORD_KEPT,
        [LEASE_UNKNOWN] = LEASE_WORD_UNKNOWN,
        [LEASE_UNDOING] = LEASE_WORD_UNDOING,
        [LEASE_UNDONE] = LEASE_WORD_UNDONE,
        [LEASE_UNDO_FAILED] = LEASE_WORD_UNDO_FAILED,
        NULL,
    };
    struct agent_session *session = context;
    const char *step = json_get_text(message, "step");
    if (!step)
        return error_invalid(err, "bad frame: a lease's state needs a step");
    int news = text_find(states, json_get_text_or(message, "state", ""));
    if (news < 0)
        return 0;
    const struct lease_report report = {
        .step = step,
        .news = (enum lease_news)news,
        .error = json_get_text_or(message, "error", "the agent gave no reason"),
    };
    link_lease_report(session->core, session->link_id, &report, clock_now());
    return 0;
}

static int on_fetch(void *context, json_t *message, struct error *err)
{
    struct agent_session *session = context;
    return fix_requests_fetch(session->fix_requests, message, err);
}

static int on_sign(void *context, json_t *message, struct error *err)
{
    struct agent_session *session = context;
    return fix_requests_sign(session->fix_requests, message, err);
}

/* Every message that an admitted agent may send. */
static const struct message_handler handlers[] = {
    {"result", on_result},
    {"unchanged", on_unchanged},
    {"changed", on_changed},
    {"clock", on_clock},
    {"renewed", on_renewed},
    {"fix_result", on_fix_result},
    {"lease_state", on_lease_state},
    {"fetch", on_fetch},
    {"sign", on_sign},
    {0},
};

int agent_session_take_message(void *context, const struct frame *frame, struct error *err)
{
    struct agent_session *session = context;
    return message_meter_dispatch(&session->meter, handlers, frame, session, err);
}

void agent_session_take_pulse(void *context, uint64_t counter)
{
    struct agent_session *session = context;
    link_pulse(session->core, session->link_id, counter, clock_now());
}

int64_t agent_session_take_traffic(void *context, const struct channel_traffic *traffic)
{
    struct agent_session *session = context;
    struct instant now = clock_now();
    const struct link_traffic carried = {.bytes = traffic->bytes,
                                         .frames = traffic->frames,
                                         .values = session->meter.values,
                                         .busy_until_ms = traffic->busy_until_ms};
    session->meter.values = 0;
    fix_sender_extend_deadline(session->fix_sender, now);
    return link_carried(session->core, session->link_id, &carried, now);
}

void agent_session_fail(void *context, const struct error *why)
{
    struct agent_session *session = context;
    link_failed(session->core, session->link_id, why->text, clock_now());
}

const struct cert_renewal *agent_session_renewal(const struct agent_session *session)
{
    return session->renewal;
}

struct content_fetcher *agent_session_content_fetcher(const struct agent_session *session)
{
    return session->content_fetcher;
}

static void send_probe(struct agent_session *session, const struct action *action)
{
    json_t *probe = message_new("probe");
    json_put_text(probe, "check", action->probe.check);
    json_put_int(probe, "request", (int64_t)action->probe.request);
    if (action->probe.input) {
        json_put_text(probe, "kind", action->probe.kind);
        json_put(probe, "input", json_incref(action->probe.input));
        json_put_int(probe, "timeout_ms", action->probe.timeout_ms);
    }
    if (action->probe.input && action->probe.interval_ms)
        json_put_int(probe, "interval_ms", action->probe.interval_ms);
    if (action->probe.known_hash)
        json_put_text(probe, "known_hash", message_hash_text(action->probe.known_hash).text);
    if (connection_send_latest(session->connection, action->probe.check, probe))
        return;

    const struct probe_result result = {
        .check = action->probe.check,
        .request = action->probe.request,
        .error_class = "failed",
        .error = "the check is larger than the link's limit for a frame",
    };
    link_probe_result(session->core, session->link_id, &result, clock_now());
}

static json_t *message_of(const char *type, const char *key, json_t *value)
{
    json_t *message = message_new(type);
    json_put(message, key, value);
    return message;
}

void agent_session_act(struct agent_session *session, const struct action *action)
{
    struct error why;
    switch (action->type) {
    case ACTION_CONFIGURE:
        connection_send(session->connection, message_of("configure", "settings",
                                                        json_incref(action->configure.settings)));
        break;
    case ACTION_PROBE:
        send_probe(session, action);
        break;
    case ACTION_FORGET:
        connection_send_latest(session->connection, action->forget.check,
                               message_of("forget", "check", json_text(action->forget.check)));
        break;
    case ACTION_CLOSE:
        error_set(&why, "%s", action->close.why);
        connection_dismiss(session->connection, &why);
        break;
    case ACTION_FIX:
        fix_sender_send(session->fix_sender, action);
        break;
    case ACTION_ASK_FIX:
        connection_send(session->connection,
                        message_of("ask_fix", "id", json_text(action->ask_fix.id)));
        break;
    case ACTION_LEASE:
        connection_send(session->connection,
                        json_pack("{ss ss sb}", "type", "lease", "step", action->lease.step, "keep",
                                  action->lease.keep));
        break;
    case ACTION_COMMIT:
    case ACTION_READ_REVISION:
    case ACTION_LOG:
    case ACTION_ALARM:
    case ACTION_OUTBOUND_PROBE:
    case ACTION_POLL:
    case ACTION_POLLED_FIX:
    case ACTION_POLLED_ABORT:
    case ACTION_RECOVER:
        break; /* Not addressed to a link. */
    }
}
