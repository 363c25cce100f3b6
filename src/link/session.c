#include "link/session.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/rng.h"
#include "link/conversation/conversation.h"
#include "link/conversation/fix_messages.h"
#include "link/conversation/side_connection.h"
#include "link/state/state_writer.h"
#include "link/transport/keepalive.h"
#include "link/transport/tls.h"
#include "link/transport/udp_pulser.h"
#include "sys/clock.h"

/* The pause between rounds of dialling doubles up to a ceiling, and the agent never gives up. The
 * ceiling is low for as long as a restart or a reboot of the controller might take. The controller
 * counts on these values: see REDIAL_SOON_MS, REDIAL_LATE_MS and DUPLICATE_QUIET_MS. */
#define RETRY_FIRST_MS SECOND_MS
#define RETRY_SOON_MAX_MS (10 * SECOND_MS)
#define RETRY_SOON_FOR_MS (5 * MINUTE_MS)
#define RETRY_MAX_MS MINUTE_MS

/* How long one address has to admit the agent before the next is tried. Each timeout adds a step,
 * so that a busy controller or a poor line is waited for. */
#define PATIENCE_FIRST_MS (10 * SECOND_MS)
#define PATIENCE_STEP_MS (5 * SECOND_MS)
#define PATIENCE_MAX_MS (30 * SECOND_MS)

/* Just after a start or a lost link a standby may be taking over, and a machine that is off must
 * not hold up the round. An address that does not connect this quickly is then left for the next.
 */
#define HASTE_FOR_MS (15 * SECOND_MS)
#define HASTY_CONNECT_MS 1500

/* A goodbye on a link younger than this counts as a failed round, so the pauses go on growing. */
#define LASTING_LINK_MS (30 * SECOND_MS)

enum session_state {
    SESSION_RESTING,     /* Until the timer, which is not set after a join is refused for good. */
    SESSION_SAVING_JOIN, /* With no socket and no timer. */
    SESSION_DIALLING,    /* In a round, with no socket. */
    SESSION_SECURING,    /* The TLS handshake, which must end before the timer fires. */
    SESSION_INTRODUCING, /* The join or the hello, which must too. */
    SESSION_ONLINE,      /* The timer drives the keepalive. */
};

struct session {
    struct session_config config;
    struct known_controllers controllers;
    struct state_writer writer;
    struct probing probing;
    struct conversation *conversation;
    struct udp_pulser *pulser;
    int64_t download_rate;

    enum session_state state;
    int64_t changed_ms; /* When the session last went online or offline. */
    struct event *timer;
    struct rng rng;
    struct dial *dial;
    int64_t dialled_ms; /* When the latest round began. */
    struct tls_trust trust;
    uint64_t failures;    /* Rounds since the last link that lasted. */
    int64_t patience_ms;  /* For an address to admit the agent. */
    char *last_complaint; /* Kept so that the log does not repeat it. */
    bool redialled;       /* For a new certificate, and no welcome has come since. */

    /* The present connection. */
    struct channel *channel;
    bool hasty; /* The timer is set to HASTY_CONNECT_MS. */
    struct keepalive keepalive;
    struct side_connection *side; /* Or NULL. */
};

static void complain(struct session *session, const char *what, const struct error *why)
{
    if (!text_equal(session->last_complaint, why->text))
        session_report(&session->config, true, "%s: %s; will keep trying", what, why->text);
    xstrset(&session->last_complaint, why->text);
}

static void wake_in(struct session *session, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    evtimer_add(session->timer, &delay);
}

static bool has_joined(const struct session *session)
{
    return session->config.credentials->certificate != NULL;
}

static void hang_up(struct session *session, enum session_state next)
{
    session_hang_up_aside(session);
    conversation_close(session->conversation);
    channel_free(session->channel);
    session->channel = NULL;
    evtimer_del(session->timer);
    session->state = next;
    if (next != SESSION_DIALLING)
        dial_end(session->dial);
}

/* The wide jitter spreads out a fleet that lost its controller at the same moment. Time spent
 * on addresses that did not answer counts as waiting, or the gaps would outgrow their bounds. */
static void back_off(struct session *session, int64_t spent_ms)
{
    bool recent = clock_mono_ms() - session->changed_ms < RETRY_SOON_FOR_MS;
    int64_t longest_ms =
        backoff_ms(RETRY_FIRST_MS, recent ? RETRY_SOON_MAX_MS : RETRY_MAX_MS, ++session->failures);
    longest_ms = max_ms(longest_ms - spent_ms, RETRY_FIRST_MS);
    wake_in(session, rng_between(&session->rng, longest_ms / 4, longest_ms));
}

static void on_exhausted(void *context, const struct error *why)
{
    struct session *session = context;
    session->state = SESSION_RESTING;
    if (why->kind == ERROR_DENIED && !has_joined(session)) {
        session->config.handlers->refused(session->config.context, why);
    } else {
        complain(session, "cannot reach the controller", why);
        back_off(session, clock_mono_ms() - session->dialled_ms);
    }
}

/* The agent's own controller has refused it, so its other addresses are not tried. */
static void be_refused(struct session *session, const struct error *why)
{
    hang_up(session, SESSION_RESTING);
    if (has_joined(session)) {
        complain(session, "the controller refuses this agent", why);
        wake_in(session, rng_between(&session->rng, RETRY_MAX_MS / 2, RETRY_MAX_MS));
    } else {
        session->config.handlers->refused(session->config.context, why);
    }
}

static void go_offline(struct session *session, const struct error *why)
{
    /* Two machines with one identity dismiss each other in turn, and must slow down. */
    int64_t now_ms = clock_mono_ms();
    bool overslept = now_ms - session->keepalive.pulse_due_ms > session->keepalive.timeout_ms / 2;
    bool dismissed = conversation_was_dismissed(session->conversation);
    if (!dismissed || overslept || now_ms - session->changed_ms >= LASTING_LINK_MS)
        session->failures = 0;
    session->changed_ms = now_ms;

    hang_up(session, SESSION_RESTING);
    complain(session, "lost the link to the controller", why);
    session->config.handlers->offline(session->config.context);
    if (overslept) /* This process was stopped, and the controller is missing its pulses. */
        wake_in(session, 0);
    else
        back_off(session, 0);
}

static void fail(struct session *session, struct error *why)
{
    if (session->state == SESSION_ONLINE) {
        go_offline(session, why);
    } else if (conversation_was_dismissed(session->conversation) &&
               why->kind != ERROR_UNAVAILABLE) {
        be_refused(session, why);
    } else {
        if (session->trust.objection)
            error_as(why, ERROR_DENIED, "%s", session->trust.objection);
        /* A close and a reset get one text, or each round would have a new line for the log. */
        else if (session->state == SESSION_SECURING && channel_was_hung_up(session->channel))
            error_as(why, ERROR_UNAVAILABLE, "it hung up, as a controller does unless it leads");
        hang_up(session, SESSION_DIALLING);
        dial_next(session->dial, why);
    }
}

/* Dial again, to show the certificate that the controller has just given. */
static void redial(struct session *session)
{
    hang_up(session, SESSION_RESTING);
    if (session->redialled) { /* The last new certificate was no good either, so do not spin. */
        back_off(session, 0);
        return;
    }
    session->redialled = true;
    session->failures = 0;
    wake_in(session, 0);
}

static void go_online(struct session *session)
{
    const struct credentials *credentials = session->config.credentials;
    dial_end(session->dial);
    session->state = SESSION_ONLINE;
    conversation_go_online(session->conversation);
    session->changed_ms = clock_mono_ms();
    session->patience_ms = PATIENCE_FIRST_MS;
    session->redialled = false;
    session->keepalive = (struct keepalive){0};
    xstrset(&session->last_complaint, NULL);
    session_report(&session->config, false, "connected to %s as %s/%s", dial_address(session->dial),
                   credentials->subcloud, credentials->host);
    session->config.handlers->online(session->config.context);
}

static void set_pace(struct session *session, const struct link_settings *settings)
{
    keepalive_configure(&session->keepalive, settings->period_ms, settings->timeout_ms,
                        clock_mono_ms());
    wake_in(session, 0);
}

/* A new array of the addresses to dial. */
static json_t *addresses_to_dial(const struct session *session)
{
    const struct session_config *config = &session->config;
    return known_controllers_addresses(&session->controllers, has_joined(session)
                                                                  ? config->credentials->addresses
                                                                  : config->token->addresses);
}

static void update_addresses(struct session *session)
{
    json_t *addresses = addresses_to_dial(session);
    dial_set_addresses(session->dial, addresses);
    json_decref(addresses);
}

static void end_join(struct session *session, const struct error *failure)
{
    struct credentials *credentials = session->config.credentials;
    if (failure) {
        credentials_forget_join(credentials);
        session->state = SESSION_RESTING;
        complain(session, "cannot save the identity that the join gave", failure);
        back_off(session, 0);
    } else {
        session_report(&session->config, false, "joined as %s/%s", credentials->subcloud,
                       credentials->host);
        redial(session);
    }
}

static void end_renewal(struct session *session, const struct error *failure)
{
    struct credentials *credentials = session->config.credentials;
    char *unsaved =
        failure ? xasprintf("cannot save the renewed identity: %s", failure->text) : NULL;
    if (unsaved && !credentials->unsaved)
        session_report(&session->config, true, "%s; going on from memory", unsaved);
    free(credentials->unsaved);
    credentials->unsaved = unsaved;
    credentials->is_saving = false;
    conversation_end_renewal(session->conversation);
}

static void end_repair(struct session *session, const struct state_written *written)
{
    const struct error *failure =
        state_written_error(written, written->lost & (STATE_KEY | STATE_IDENTITY));
    if (!failure && (written->lost & STATE_KEY))
        session_report(&session->config, true,
                       "the identity in %s was deleted or damaged, and has been written again; to "
                       "remove it, stop the agent first",
                       session->config.credentials->folder);
    session_set_state_problem(session, failure);
}

/* Only a join needs its write. After that the agent goes on from memory, since the operator needs
 * to hear from a full disk. */
static void on_written(void *context, const struct state_written *written)
{
    struct session *session = context;
    if (session->state == SESSION_SAVING_JOIN) {
        end_join(session, state_written_error(written, written->files));
        return;
    }
    const struct error *why = state_written_error(written, written->newly_failed & STATE_EPOCH);
    if (why)
        session_report(&session->config, true, "%s; going on without it", why->text);
    why = state_written_error(written, written->newly_failed & STATE_CONTROLLERS);
    if (why)
        session_report(&session->config, true,
                       "cannot save the controllers' addresses: %s; going on from memory",
                       why->text);

    bool has_latest_identity = written->files & ~session->writer.wanted & STATE_IDENTITY;
    if (has_latest_identity && session->config.credentials->is_saving)
        end_renewal(session, state_written_error(written, STATE_IDENTITY));
    if (written->is_repair)
        end_repair(session, written);
}

/* A new link, or news of the controllers, is a time to try again what could not be saved. */
static void save_changes(struct session *session, const struct conversation_outcome *outcome)
{
    unsigned files = outcome->changed_files;
    if (outcome->type == OUTCOME_WELCOME || outcome->type == OUTCOME_ADDRESSES)
        files |= session->writer.failed & (STATE_EPOCH | STATE_CONTROLLERS);
    state_writer_save(&session->writer, files);
}

static void act_on(struct session *session, const struct conversation_outcome *outcome)
{
    save_changes(session, outcome);
    switch (outcome->type) {
    case OUTCOME_NONE:
        break;
    case OUTCOME_JOINED:
        hang_up(session, SESSION_SAVING_JOIN);
        state_writer_save_join(&session->writer);
        break;
    case OUTCOME_CERTIFICATE:
        redial(session);
        break;
    case OUTCOME_WELCOME:
        udp_pulser_set_key(session->pulser, &outcome->pulse_key);
        go_online(session);
        set_pace(session, &outcome->settings);
        break;
    case OUTCOME_SETTINGS:
        session->download_rate = outcome->settings.download_rate;
        udp_pulser_configure(session->pulser, outcome->settings.networks,
                             outcome->settings.period_ms);
        set_pace(session, &outcome->settings);
        break;
    case OUTCOME_ADDRESSES:
        update_addresses(session);
        break;
    }
}

static int converse(struct session *session, struct error *err)
{
    if (session->state == SESSION_SECURING) {
        int secured = channel_handshake(session->channel, err);
        if (secured <= 0)
            return secured;
        session->state = SESSION_INTRODUCING;
        return conversation_open(session->conversation, session->channel, err);
    }
    while (session->channel) {
        struct frame frame;
        int received = channel_receive(session->channel, FRAME_BYTES_MAX, &frame, err);
        if (received <= 0)
            return received;
        struct conversation_outcome outcome;
        if (conversation_hear(session->conversation, &frame, &outcome, err) < 0)
            return -1;
        act_on(session, &outcome);
    }
    return 0;
}

static void on_ready(void *context)
{
    struct error err;
    if (converse(context, &err) < 0)
        fail(context, &err);
}

static void on_connecting(void *context, int fd)
{
    struct error err;
    struct session *session = context;
    const struct session_config *config = &session->config;
    const struct credentials *credentials = config->credentials;

    json_decref(session->trust.roots);
    session->trust.roots = credentials_trusted_roots(credentials, config->token);
    SSL *tls = tls_client_new(config->dialer->tls, &session->trust, credentials->certificate,
                              credentials->key, &err);
    if (!tls) {
        close(fd);
        dial_next(session->dial, &err);
        return;
    }
    session->channel = channel_new(config->dialer->loop, fd, tls, on_ready, session);
    session->state = SESSION_SECURING;
    session->hasty =
        dial_has_choice(session->dial) && clock_mono_ms() - session->changed_ms < HASTE_FOR_MS;
    wake_in(session, session->hasty ? HASTY_CONNECT_MS : session->patience_ms);
}

static bool is_connected(int fd)
{
    struct sockaddr_storage peer;
    return getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) == 0;
}

/* Whether to go on waiting for an address after the hasty timeout. A TCP connection is usually
 * enough, but the kernel accepts connections for a frozen leader too. */
static bool deserves_patience(const struct session *session)
{
    bool has_standby = json_array_size(json_object_get(session->controllers.lists, "others")) > 0;
    if (has_standby && session->state == SESSION_SECURING && dial_is_at_passed_over(session->dial))
        return false;
    return is_connected(channel_socket(session->channel));
}

static void lose_patience(struct session *session)
{
    if (!session->hasty) {
        session->patience_ms = min_ms(session->patience_ms + PATIENCE_STEP_MS, PATIENCE_MAX_MS);
    } else if (deserves_patience(session)) {
        session->hasty = false;
        wake_in(session, session->patience_ms - HASTY_CONNECT_MS);
        return;
    }
    struct error why;
    error_as(&why, ERROR_UNAVAILABLE, "timed out");
    fail(session, &why);
}

static void keep_alive(struct session *session)
{
    on_ready(session); /* Whatever is waiting counts as heard. */
    if (session->state != SESSION_ONLINE)
        return;

    struct pulse pulse;
    struct error why;
    int64_t now_ms = clock_mono_ms();
    switch (
        keepalive_step(&session->keepalive, channel_heard_ms(session->channel), now_ms, &pulse)) {
    case KEEPALIVE_GIVE_UP:
        error_set(&why, "nothing heard for %s", duration_text(session->keepalive.timeout_ms).text);
        go_offline(session, &why);
        dial_pass_over(session->dial, json_object_get(session->controllers.lists, "leader"));
        return;
    case KEEPALIVE_PULSE:
        conversation_send_pulse(session->conversation, pulse);
        break;
    case KEEPALIVE_WAIT:
        break;
    }
    wake_in(session, keepalive_due_ms(&session->keepalive) - now_ms);
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct session *session = argument;
    if (session->state == SESSION_ONLINE) {
        keep_alive(session);
    } else if (session->state == SESSION_RESTING) {
        session->state = SESSION_DIALLING;
        session->dialled_ms = clock_mono_ms();
        dial_start(session->dial);
    } else {
        lose_patience(session);
    }
}

static void on_pulser_trouble(void *context, const char *text)
{
    const struct session *session = context;
    session_report(&session->config, true, "%s; will keep trying", text);
}

struct session *session_new(const struct session_config *config)
{
    static const struct dial_handlers dial_handlers = {on_connecting, on_exhausted};
    struct session *session = NEW(struct session);
    session->config = *config;
    session->rng.state = random_seed();
    session->changed_ms = clock_mono_ms();
    session->patience_ms = PATIENCE_FIRST_MS;

    known_controllers_init(&session->controllers, config->credentials);
    session->writer = (struct state_writer){.disk = config->disk,
                                            .credentials = config->credentials,
                                            .controllers = &session->controllers,
                                            .written = on_written,
                                            .context = session};
    probing_init(&session->probing, &session->config);
    session->conversation = conversation_new(&(struct conversation_parts){
        .config = &session->config,
        .controllers = &session->controllers,
        .probing = &session->probing,
    });

    json_t *addresses = addresses_to_dial(session);
    session->dial = dial_new(config->dialer, addresses, &dial_handlers, session);
    json_decref(addresses);
    session->pulser = udp_pulser_new(config->dialer, on_pulser_trouble, session);
    session->timer = evtimer_new(config->dialer->loop, on_timer, session);
    wake_in(session, 0);
    return session;
}

void session_free(struct session *session)
{
    if (!session)
        return;
    side_connection_free(session->side);
    conversation_free(session->conversation);
    channel_free(session->channel);
    dial_free(session->dial);
    udp_pulser_free(session->pulser);
    event_free(session->timer);
    probing_fini(&session->probing);
    known_controllers_fini(&session->controllers);
    json_decref(session->trust.roots);
    free(session->last_complaint);
    free(session);
}

void session_set_watched(struct session *session, const char *check, bool watched)
{
    probe_requests_set_watched(&session->probing.requests, check, watched);
}

void session_answer(struct session *session, const char *check, uint64_t request, json_t *facts)
{
    probe_requests_answer(&session->probing.requests, check, request, facts);
}

void session_answer_error(struct session *session, const char *check, uint64_t request,
                          const char *error_class, const char *error)
{
    probe_requests_answer_error(&session->probing.requests, check, request, error_class, error);
}

void session_notice_change(struct session *session, const char *check)
{
    if (session->state == SESSION_ONLINE)
        probe_requests_notice_change(&session->probing.requests, check);
}

void session_answer_fix(struct session *session, const struct fix_answer *answer)
{
    if (session->state == SESSION_ONLINE)
        fix_send_answer(session->channel, answer);
}

void session_fetch(struct session *session, const struct fetch_request *request)
{
    if (session->state == SESSION_ONLINE)
        fix_send_fetch(session->channel, request);
}

void session_sign(struct session *session, const char *fix_id, const char *csr)
{
    if (session->state == SESSION_ONLINE)
        fix_send_csr(session->channel, fix_id, csr);
}

void session_answer_lease(struct session *session, const struct lease_answer *answer)
{
    if (session->state == SESSION_ONLINE)
        fix_send_lease_state(session->channel, answer);
}

static void on_side_ended(void *context, const struct error *why)
{
    struct session *session = context;
    session_hang_up_aside(session);
    if (why) {
        complain(session, "the link is up, but a new connection does not get through", why);
    } else {
        xstrset(&session->last_complaint, NULL);
        session->config.handlers->reached(session->config.context);
    }
}

/* The link's own address is the leader's, so it goes first. */
void session_dial_aside(struct session *session)
{
    if (session->state != SESSION_ONLINE || session->side)
        return;
    const char *leader = dial_address(session->dial);
    json_t *known = addresses_to_dial(session), *addresses = json_array(), *address;
    size_t i;
    json_array_foreach(known, i, address) {
        bool is_first = text_equal(json_string_value(address), leader);
        json_array_insert(addresses, is_first ? 0 : i, address);
    }
    session->side = side_connection_new(&session->config, addresses, on_side_ended, session);
    json_decref(addresses);
    json_decref(known);
}

void session_hang_up_aside(struct session *session)
{
    side_connection_free(session->side);
    session->side = NULL;
}

void session_redial(struct session *session)
{
    if (session->state != SESSION_ONLINE)
        return;
    hang_up(session, SESSION_RESTING);
    session->changed_ms = clock_mono_ms();
    session->config.handlers->offline(session->config.context);
    wake_in(session, 0);
}

void session_restore_files(struct session *session)
{
    state_writer_repair(&session->writer);
}

void session_set_state_problem(struct session *session, const struct error *why)
{
    struct error problem;
    if (why) {
        problem = *why;
        error_prefix(&problem,
                     "the agent has lost its saved identity, and a restart would lock it out");
    }
    if (!own_certificate_set_problem(&session->probing.certificate, why ? problem.text : NULL))
        return;
    if (why)
        session_report(&session->config, true, "%s; will keep trying", problem.text);
    probing_notice_certificate(&session->probing);
}

bool session_has_state_problem(const struct session *session)
{
    return session->probing.certificate.state_problem != NULL;
}

int64_t session_download_rate(const struct session *session)
{
    return session->download_rate;
}
