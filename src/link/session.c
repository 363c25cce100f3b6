#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "link/session_state.h"
#include "sys/clock.h"

/* The controller counts on these: see REDIAL_SOON_MS, REDIAL_LATE_MS and CONTEST_QUIET_MS. */
#define RETRY_FIRST_MS SECOND_MS
#define RETRY_SOON_MAX_MS (10 * SECOND_MS) /* For as long as a restart or a reboot might take: */
#define RETRY_SOON_FOR_MS (5 * MINUTE_MS)
#define RETRY_MAX_MS MINUTE_MS

/* Each timeout adds a step, so that a busy controller or a poor line is waited for. */
#define PATIENCE_FIRST_MS (10 * SECOND_MS)
#define PATIENCE_STEP_MS (5 * SECOND_MS)
#define PATIENCE_MAX_MS (30 * SECOND_MS)

/* While a standby may be taking over, a machine that is off must not hold up the round. */
#define HASTE_FOR_MS (15 * SECOND_MS)
#define HASTY_CONNECT_MS 1500

#define LASTING_LINK_MS (30 * SECOND_MS)

void session_report(struct session *session, bool warning, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    session->config.handlers->report(session->config.context, warning, text);
    free(text);
}

static void complain(struct session *session, const char *what, const struct error *why)
{
    if (!text_equal(session->last_complaint, why->text))
        session_report(session, true, "%s: %s; will keep trying", what, why->text);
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
    channel_free(session->channel);
    session->channel = NULL;
    session->dismissed = false;
    xstrset(&session->delayed_fix, NULL);
    json_object_clear(session->probes);
    json_object_clear(session->certificate_checks);
    evtimer_del(session->timer);
    session->state = next;
    if (next == SESSION_RESTING)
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

/* Our own controller has said no, so its other addresses would too. */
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
    /* Two machines with one credentials dismiss each other in turn, and must slow down. */
    int64_t now_ms = clock_mono_ms();
    bool overslept = now_ms - session->keepalive.pulse_due_ms > session->keepalive.timeout_ms / 2;
    if (!session->dismissed || overslept || now_ms - session->changed_ms >= LASTING_LINK_MS)
        session->failures = 0;
    session->changed_ms = now_ms;

    hang_up(session, SESSION_RESTING);
    complain(session, "lost the link to the controller", why);
    session->config.handlers->offline(session->config.context);
    if (overslept) /* We were stopped, and the controller is missing us. */
        wake_in(session, 0);
    else
        back_off(session, 0);
}

static void fail(struct session *session, struct error *why)
{
    if (session->state == SESSION_ONLINE) {
        go_offline(session, why);
    } else if (session->dismissed && why->kind != ERROR_UNAVAILABLE) {
        be_refused(session, why);
    } else {
        if (session->trust.objection)
            error_as(why, ERROR_DENIED, "%s", session->trust.objection);
        /* One text for a close and a reset, or each round would have news for the log. */
        else if (session->state == SESSION_SECURING && channel_was_hung_up(session->channel))
            error_as(why, ERROR_UNAVAILABLE, "it hung up, as a controller does unless it leads");
        hang_up(session, SESSION_DIALLING);
        dial_next(session->dial, why);
    }
}

static int converse(struct session *session, struct error *err)
{
    if (session->state == SESSION_SECURING) {
        int secured = channel_handshake(session->channel, err);
        if (secured <= 0)
            return secured;
        session->state = has_joined(session) ? SESSION_GREETING : SESSION_JOINING;
        return session_introduce(session, err);
    }
    while (session->channel) {
        struct frame frame;
        int received = channel_receive(session->channel, FRAME_BYTES_MAX, &frame, err);
        if (received <= 0)
            return received;
        if (session_hear(session, &frame, err) < 0)
            return -1;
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
    session->trust.roots = session_trusted_roots(session);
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

/* The kernel accepts connections for a frozen leader too. */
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
        session_send_pulse(session, pulse);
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

void session_redial(struct session *session)
{
    hang_up(session, SESSION_RESTING);
    if (session->redialled) { /* The last one was no good either, so do not spin. */
        back_off(session, 0);
        return;
    }
    session->redialled = true;
    session->failures = 0;
    wake_in(session, 0);
}

void session_welcomed(struct session *session)
{
    const struct credentials *credentials = session->config.credentials;
    dial_end(session->dial);
    session->state = SESSION_ONLINE;
    session->changed_ms = clock_mono_ms();
    session->patience_ms = PATIENCE_FIRST_MS;
    session->redialled = false;
    session->keepalive = (struct keepalive){0};
    xstrset(&session->last_complaint, NULL);
    session_report(session, false, "connected to %s as %s/%s", dial_address(session->dial),
                   credentials->subcloud, credentials->host);
    session->config.handlers->online(session->config.context);
}

void session_set_pace(struct session *session, int64_t period_ms, int64_t timeout_ms)
{
    keepalive_configure(&session->keepalive, period_ms, timeout_ms, clock_mono_ms());
    wake_in(session, 0);
}

static void on_pulser_trouble(void *session, const char *text)
{
    session_report(session, true, "%s; will keep trying", text);
}

struct session *session_new(const struct session_config *config)
{
    static const struct dial_handlers dial_handlers = {on_connecting, on_exhausted};
    struct session *session = NEW(struct session);
    session->config = *config;
    session->rng.state = random_seed();
    session->changed_ms = clock_mono_ms();
    session->patience_ms = PATIENCE_FIRST_MS;
    session->probes = json_object();
    session->certificate_checks = json_object();

    char instance[sizeof(session->instance) / 2];
    random_fill(instance, sizeof(instance));
    hex_encode(session->instance, instance, sizeof(instance));

    known_controllers_init(&session->controllers, config->credentials);
    json_t *addresses = known_controllers_addresses(
        &session->controllers,
        has_joined(session) ? config->credentials->addresses : config->token->addresses);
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
    channel_free(session->channel);
    dial_free(session->dial);
    known_controllers_fini(&session->controllers);
    udp_pulser_free(session->pulser);
    event_free(session->timer);
    json_decref(session->settings);
    json_decref(session->probes);
    json_decref(session->certificate_checks);
    json_decref(session->trust.roots);
    free(session->last_complaint);
    free(session->delayed_fix);
    free(session->state_problem);
    free(session);
}
