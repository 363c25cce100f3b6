#include "link/conversation/side_connection.h"

#include <stdlib.h>
#include <unistd.h>

#include "link/transport/channel.h"
#include "link/transport/tls.h"
#include "sys/clock.h"

/* For one address. The controller allows as long for the handshake and the first message. */
#define PATIENCE_MS (20 * SECOND_MS)

struct side_connection {
    const struct session_config *config;
    void (*ended)(void *context, const struct error *why);
    void *context;
    struct dial *dial;
    struct tls_trust trust;
    struct event *timer;

    /* The present attempt. */
    struct channel *channel;
    bool has_asked, is_answered;
};

static void try_next(struct side_connection *side, struct error *why)
{
    if (side->trust.objection)
        error_set(why, "%s", side->trust.objection);
    evtimer_del(side->timer);
    channel_free(side->channel);
    side->channel = NULL;
    side->has_asked = false;
    dial_next(side->dial, why);
}

static int on_reached(void *context, json_t *message, struct error *err)
{
    struct side_connection *side = context;
    if (json_get_int(message, "epoch", 0) < side->config->credentials->epoch)
        return error_set(err, "it runs on older data than this agent has seen");
    side->is_answered = true;
    return 0;
}

static int on_goodbye(void *context, json_t *message, struct error *err)
{
    (void)context;
    return message_goodbye_error(message, err);
}

static int converse(struct side_connection *side, struct error *err)
{
    static const struct message_handler handlers[] = {
        {"reached", on_reached}, {"goodbye", on_goodbye}, {0}};

    if (!side->has_asked) {
        int secured = channel_handshake(side->channel, err);
        if (secured <= 0)
            return secured;
        json_t *reach = message_new("reach");
        json_put_int(reach, "protocol", PROTOCOL_VERSION);
        channel_send(side->channel, reach);
        side->has_asked = true;
    }
    while (!side->is_answered) {
        struct frame frame;
        int received = channel_receive(side->channel, FRAME_UNADMITTED_BYTES_MAX, &frame, err);
        if (received <= 0)
            return received;
        if (frame.type == FRAME_MESSAGE && message_dispatch(handlers, &frame, side, err) < 0)
            return -1;
    }
    return 0;
}

static void on_ready(void *context)
{
    struct side_connection *side = context;
    struct error why;
    if (converse(side, &why) < 0)
        try_next(side, &why);
    else if (side->is_answered)
        side->ended(side->context, NULL);
}

static void on_timeout(evutil_socket_t fd, short what, void *side)
{
    (void)fd, (void)what;
    struct error why;
    error_as(&why, ERROR_UNAVAILABLE, "timed out");
    try_next(side, &why);
}

static void on_connecting(void *context, int fd)
{
    struct side_connection *side = context;
    const struct session_config *config = side->config;
    const struct credentials *credentials = config->credentials;
    struct error err;

    /* A CA rotation may have brought new roots since the last attempt. */
    json_decref(side->trust.roots);
    side->trust.roots = credentials_trusted_roots(credentials, config->token);
    SSL *tls = tls_client_new(config->dialer->tls, &side->trust, credentials->certificate,
                              credentials->key, &err);
    if (!tls) {
        close(fd);
        dial_next(side->dial, &err);
        return;
    }
    side->channel = channel_new(config->dialer->loop, fd, tls, on_ready, side);
    struct timeval patience = clock_timeval(PATIENCE_MS);
    evtimer_add(side->timer, &patience);
}

static void on_exhausted(void *context, const struct error *why)
{
    struct side_connection *side = context;
    side->ended(side->context, why);
}

struct side_connection *side_connection_new(const struct session_config *config, json_t *addresses,
                                            void (*ended)(void *context, const struct error *why),
                                            void *context)
{
    static const struct dial_handlers dial_handlers = {on_connecting, on_exhausted};
    struct side_connection *side = NEW(struct side_connection);
    *side = (struct side_connection){
        .config = config,
        .ended = ended,
        .context = context,
        .dial = dial_new(config->dialer, addresses, &dial_handlers, side),
        .timer = evtimer_new(config->dialer->loop, on_timeout, side),
    };
    dial_start(side->dial);
    return side;
}

void side_connection_free(struct side_connection *side)
{
    if (!side)
        return;
    channel_free(side->channel);
    dial_free(side->dial);
    event_free(side->timer);
    json_decref(side->trust.roots);
    free(side);
}
