/* Messages from the controller, one a line, to an agent that is online. Its event loop never runs,
 * so it dials nothing and its answers stay in the queue. */
#include <openssl/ssl.h>

#include "fuzz.h"
#include "link/conversation/conversation.h"
#include "link/conversation/fix_messages.h"

static struct channel *channel;
static struct probe_requests probes;

static void on_probe(void *context, const struct session_probe *probe)
{
    (void)context;
    assert(probe->check && probe->kind && json_is_object(probe->input));
    assert(probe->timeout_ms > 0 && probe->timeout_ms <= DURATION_MAX_MS);
    probe_requests_answer(&probes, channel, probe->check, probe->request, probe->input);
    assert(json_object_size(probes.by_check) == 0);
}

static void on_fix(void *context, const struct fix_request *fix)
{
    (void)context;
    assert(fix->check && fix->kind && json_is_object(fix->input));
    assert(fix->timeout_ms > 0 && fix->timeout_ms <= DURATION_MAX_MS);
    assert(fix->id[0] && strlen(fix->id) <= FIX_ID_LENGTH_MAX);
    fix_send_answer(channel, &(struct fix_answer){.id = fix->id, .outcome = "done"});
}

static void on_name(void *context, const char *name)
{
    (void)context;
    assert(name);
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
    credentials.addresses = json_pack("[s]", "localhost:0");
    credentials.roots = json_array();
    credentials.folder = xstrdup("/nonexistent");
    credentials.save = save_nothing;
    assert(credentials.certificate);
    return &credentials;
}

static void hear_lines(struct conversation *conversation, struct input input)
{
    struct error err = {0};
    while (input.text) {
        const char *line = next_line(&input.text);
        const struct frame frame = {FRAME_MESSAGE, line, strlen(line)};
        struct conversation_outcome outcome;
        int rc = conversation_hear(conversation, &frame, &outcome, &err);
        assert(outcome.settings.download_rate >= 0);
        if (outcome.type == OUTCOME_SETTINGS)
            assert(outcome.settings.period_ms > 0 && outcome.settings.period_ms <= DURATION_MAX_MS);
        if (!succeeded(rc == 0, &err))
            break;
    }
}

void fuzz(struct input input)
{
    static const struct session_handlers handlers = {
        .probe = on_probe, .forget = on_name, .fix = on_fix, .ask_fix = on_name};
    static struct session_config config = {.handlers = &handlers};
    struct error err = {0};
    if (!config.dialer) {
        config.dialer = dialer_new(event_base_new(), NULL, &err);
        config.credentials = make_credentials();
    }
    struct known_controllers controllers;
    struct own_certificate certificate;
    known_controllers_init(&controllers, config.credentials);
    own_certificate_init(&certificate);
    probe_requests_init(&probes);
    struct conversation *conversation = conversation_new(
        &(struct conversation_parts){&config, &controllers, &probes, &certificate});
    channel = channel_new(config.dialer->loop, socket(AF_UNIX, SOCK_STREAM, 0),
                          SSL_new(config.dialer->tls), NULL, NULL);
    conversation_open(conversation, channel, &err);
    conversation_go_online(conversation);

    hear_lines(conversation, input);
    json_decref(known_controllers_addresses(&controllers, config.credentials->addresses));

    conversation_free(conversation);
    channel_free(channel);
    probe_requests_fini(&probes);
    own_certificate_fini(&certificate);
    known_controllers_fini(&controllers);
}
