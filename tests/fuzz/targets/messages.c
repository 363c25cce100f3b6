/* Messages from the controller, one a line, to an agent that is online. Its event loop never runs,
 * so its answers stay in the queue. It sends nothing to an address from the input: its dial is
 * never started, and it has no UDP pulser. */
#include <openssl/ssl.h>

#include "fuzz.h"
#include "link/conversation/conversation.h"
#include "link/conversation/fix_messages.h"
#include "link/transport/dial.h"
#include "link/transport/keepalive.h"

#define JOINED_ADDRESS "localhost:0"

static struct channel *channel;
static struct probing probing;
static struct known_controllers controllers;
static struct dial *dial;

static void on_probe(void *context, const struct session_probe *probe)
{
    (void)context;
    assert(probe->check && probe->kind && json_is_object(probe->input));
    assert(probe->timeout_ms > 0 && probe->timeout_ms <= DURATION_MAX_MS);
    probe_requests_answer(&probing.requests, probe->check, probe->request, probe->input);
    assert(probing.requests.round_count <= probing.requests.by_check.count);
}

static void on_fix(void *context, const struct fix_request *fix)
{
    (void)context;
    assert(fix->check && fix->kind && json_is_object(fix->input));
    assert(fix->timeout_ms > 0 && fix->timeout_ms <= DURATION_MAX_MS);
    assert(fix->id[0] && strlen(fix->id) <= FIX_ID_LENGTH_MAX);
    assert(!fix->step || strlen(json_get_text(fix->step, "id")) == STEP_ID_LENGTH);
    fix_send_answer(channel, &(struct fix_answer){.id = fix->id, .outcome = "done"});
}

static void on_lease(void *context, const struct lease_request *lease)
{
    (void)context;
    assert(strspn(lease->step, "0123456789abcdef") == STEP_ID_LENGTH &&
           !lease->step[STEP_ID_LENGTH]);
    fix_send_lease_state(channel, &(struct lease_answer){lease->step, LEASE_WORD_UNKNOWN, NULL});
}

static void on_name(void *context, const char *name)
{
    (void)context;
    assert(name);
}

static void on_report(void *context, bool warning, const char *text)
{
    (void)context, (void)warning;
    assert(text[0]);
}

static int save_nothing(const char *path, const void *data, size_t length, mode_t mode,
                        struct error *err)
{
    (void)path, (void)data, (void)length, (void)mode, (void)err;
    return 0;
}

/* They have no names, so every renewal is refused in the end. */
static struct credentials *make_credentials(void)
{
    static struct credentials credentials;
    struct error err;
    credentials.key = pki_key_new(&err);
    const struct pki_subject subject = {
        .key = credentials.key, .common_name = "node-1", .until_wall_ms = DAY_MS};
    credentials.certificate = pki_issue(&subject, NULL, credentials.key, &err);
    credentials.addresses = json_pack("[s]", JOINED_ADDRESS);
    credentials.roots = json_array();
    credentials.folder = xstrdup("/nonexistent");
    credentials.save = save_nothing;
    assert(credentials.certificate);
    return &credentials;
}

/* The address that the agent joined with is always listed, so the dial stays at it. */
static void take_addresses(json_t *joined_with)
{
    json_t *addresses = known_controllers_addresses(&controllers, joined_with);
    assert(json_array_size(addresses) <=
           json_array_size(joined_with) + (size_t)2 * KNOWN_CONTROLLERS_ADDRESSES_MAX);
    dial_set_addresses(dial, addresses);
    assert(text_equal(dial_address(dial), JOINED_ADDRESS));
    assert(dial_has_choice(dial) == (json_array_size(addresses) > 1));
    json_decref(addresses);
}

static void take_settings(const struct link_settings *settings)
{
    struct keepalive keepalive = {0};
    keepalive_configure(&keepalive, settings->period_ms, settings->timeout_ms, 0);
    assert(keepalive.period_ms > 0 && keepalive.period_ms <= DURATION_MAX_MS);
    assert(keepalive.timeout_ms > 0 && keepalive.timeout_ms <= DURATION_MAX_MS);
    assert(keepalive_due_ms(&keepalive) == 0);
}

static void hear_lines(struct conversation *conversation, json_t *joined_with, struct input input)
{
    struct error err = {0};
    while (input.text) {
        const char *line = next_line(&input.text);
        const struct frame frame = {FRAME_MESSAGE, line, strlen(line)};
        struct conversation_outcome outcome;
        int rc = conversation_hear(conversation, &frame, &outcome, &err);
        assert(outcome.settings.download_rate >= 0);
        if (outcome.type == OUTCOME_SETTINGS)
            take_settings(&outcome.settings);
        if (outcome.type == OUTCOME_ADDRESSES)
            take_addresses(joined_with);
        if (!succeeded(rc == 0, &err))
            break;
    }
}

void fuzz(struct input input)
{
    static const struct session_handlers handlers = {
        .probe = on_probe,
        .forget = on_name,
        .fix = on_fix,
        .ask_fix = on_name,
        .lease = on_lease,
        .report = on_report,
    };
    static struct session_config config = {.handlers = &handlers};
    struct error err = {0};
    if (!config.dialer) {
        config.dialer = dialer_new(event_base_new(), NULL, &err);
        config.credentials = make_credentials();
    }
    known_controllers_init(&controllers, config.credentials);
    probing_init(&probing, &config);
    struct conversation *conversation =
        conversation_new(&(struct conversation_parts){&config, &controllers, &probing});
    channel = channel_new(config.dialer->loop, socket(AF_UNIX, SOCK_STREAM, 0),
                          SSL_new(config.dialer->tls), NULL, NULL);
    static const struct dial_handlers no_handlers;
    dial = dial_new(config.dialer, config.credentials->addresses, &no_handlers, NULL);
    conversation_open(conversation, channel, &err);
    conversation_go_online(conversation);

    hear_lines(conversation, config.credentials->addresses, input);

    conversation_free(conversation);
    dial_free(dial);
    channel_free(channel);
    probing_fini(&probing);
    known_controllers_fini(&controllers);
}
