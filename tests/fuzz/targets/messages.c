/* Messages from the controller, one a line, to an agent's session that is online. Its event loop
 * never runs, so it dials nothing and its answers stay in the queue. */
#include <openssl/ssl.h>

#include "fuzz.h"
#include "link/session_state.h"

/* In place of pulser.c, which would send pulses to whatever addresses the input names. */
struct udp_pulser *udp_pulser_new(struct dialer *dialer,
                                  void (*complain)(void *context, const char *text), void *context)
{
    (void)dialer, (void)complain, (void)context;
    return NULL;
}

void udp_pulser_free(struct udp_pulser *pulser)
{
    (void)pulser;
}

void udp_pulser_set_key(struct udp_pulser *pulser, const struct datagram_key *key)
{
    (void)pulser, (void)key;
}

void udp_pulser_configure(struct udp_pulser *pulser, json_t *networks, int64_t period_ms)
{
    (void)pulser, (void)networks;
    assert(period_ms > 0 && period_ms <= DURATION_MAX_MS);
}

static struct session *session;

static void on_probe(void *context, const struct session_probe *probe)
{
    (void)context;
    assert(probe->check && probe->kind && json_is_object(probe->input));
    assert(probe->timeout_ms > 0 && probe->timeout_ms <= DURATION_MAX_MS);
    session_answer(session, probe->check, probe->request, probe->input);
    assert(json_object_size(session->probes) == 0);
}

static void on_fix(void *context, const struct fix_request *fix)
{
    (void)context;
    assert(fix->check && fix->kind && json_is_object(fix->input));
    assert(fix->timeout_ms > 0 && fix->timeout_ms <= DURATION_MAX_MS);
    assert(fix->id[0] && strlen(fix->id) <= FIX_ID_LENGTH_MAX);
    session_answer_fix(session, &(struct fix_answer){.id = fix->id, .outcome = "done"});
}

static void on_name(void *context, const char *name)
{
    (void)context;
    assert(name);
}

/* It has no names, so every renewal is refused in the end, and nothing is saved. */
static struct credentials *make_credentials(void)
{
    static struct credentials credentials;
    struct error err;
    credentials.key = pki_key_new(&err);
    const struct pki_subject subject = {
        .key = credentials.key, .common_name = "node-1", .until_wall_ms = DAY_MS};
    credentials.certificate = pki_issue(&subject, NULL, credentials.key, &err);
    credentials.addresses = json_pack("[s]", "localhost:0");
    assert(credentials.certificate);
    return &credentials;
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
    session = session_new(&config);
    session->channel = channel_new(config.dialer->loop, socket(AF_UNIX, SOCK_STREAM, 0),
                                   SSL_new(config.dialer->tls), NULL, NULL);
    session->state = SESSION_ONLINE;
    while (input.text) {
        const char *line = next_line(&input.text);
        const struct frame frame = {FRAME_MESSAGE, line, strlen(line)};
        int rc = session_hear(session, &frame, &err);
        assert(session_download_rate(session) >= 0);
        if (!succeeded(rc == 0, &err))
            break;
    }
    session_free(session);
}
