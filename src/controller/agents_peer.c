#include <stdlib.h>
#include <unistd.h>

#include "controller/agents_state.h"
#include "sys/clock.h"
#include "sys/net.h"

/* From entering each state. They are absolute: a trickle of bytes does not extend them. */
static const int64_t time_allowed_ms[] = {
    [PEER_SECURING] = 10 * SECOND_MS,
    [PEER_INTRODUCING] = 10 * SECOND_MS,
    [PEER_JOINING] = 30 * SECOND_MS,
    [PEER_PARTING] = 2 * SECOND_MS,
};

struct peer *peer_find(const struct agents *agents, uint64_t id)
{
    struct peer *peer;
    HASH_FIND(hh, agents->peers, &id, sizeof(id), peer);
    return peer;
}

static void set_stranger(struct peer *peer, bool is_stranger)
{
    struct agents *agents = peer->agents;
    if (is_stranger == list_is_linked(&peer->stranger_link))
        return;
    if (is_stranger) {
        list_append(&agents->strangers, &peer->stranger_link);
        peer->stranger_since_ms = clock_mono_ms();
        agents->stranger_count++;
    } else {
        list_remove(&peer->stranger_link);
        agents->stranger_count--;
    }
}

void peer_enter(struct peer *peer, enum peer_state state)
{
    peer->state = state;
    set_stranger(peer, state != PEER_ADMITTED);
    if (state == PEER_ADMITTED) {
        evtimer_del(peer->deadline);
        peer->echoed_ms = clock_mono_ms();
        intake_add(peer);
    } else {
        struct timeval allowed = clock_timeval(time_allowed_ms[state]);
        evtimer_add(peer->deadline, &allowed);
    }
    if (state == PEER_PARTING)
        channel_linger(peer->channel); /* If that is all it takes, the socket is readable. */
}

void peer_free(struct peer *peer)
{
    HASH_DEL(peer->agents->peers, peer);
    set_stranger(peer, false);
    intake_remove(peer);
    event_free(peer->deadline);
    channel_free(peer->channel);
    free(peer->address);
    free(peer->fix.id);
    free(peer);
}

void peer_dismiss(struct peer *peer, const struct error *why)
{
    channel_send(peer->channel, message_goodbye(why));
    peer_enter(peer, PEER_PARTING);
}

static void log_refusal(const struct peer *peer, struct log_limit *log, const char *what,
                        const struct error *why)
{
    log_limited(log, clock_mono_ms(), "agent port: refused %s from %s: %s", what, peer->address,
                why->text);
}

void peer_refuse(struct peer *peer, struct log_limit *log, const char *what,
                 const struct error *why)
{
    log_refusal(peer, log, what, why);
    peer_dismiss(peer, why);
}

void peer_expel(struct peer *peer)
{
    struct error why;
    if (peer->state == PEER_JOINING)
        error_set(&why, "the controller could not record the join in time");
    else
        error_set(&why, "too slow: the handshake and the first message did not come in time");

    if (peer->state != PEER_PARTING)
        log_refusal(peer, &peer->agents->logs.slow, "a connection", &why);
    if (peer->state == PEER_INTRODUCING || peer->state == PEER_JOINING)
        peer_dismiss(peer, &why);
    peer_free(peer);
}

static void on_deadline(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct peer *peer = argument;
    if (peer->state == PEER_ADMITTED)
        intake_add(peer);
    else
        peer_expel(peer);
}

/* What an agent sends beyond its budget waits in the kernel, which in turn slows the agent. */
static void rest(struct peer *peer, int64_t rest_ms)
{
    if (rest_ms == 0)
        return;
    struct timeval delay = clock_timeval(rest_ms);
    intake_remove(peer);
    evtimer_add(peer->deadline, &delay);
}

static void fail(struct peer *peer, const struct error *why)
{
    struct agents *agents = peer->agents;
    if (peer->state == PEER_ADMITTED)
        link_failed(agents->config.core, peer->id, why->text, clock_now());
    if (peer->state == PEER_SECURING)
        log_refusal(peer, &agents->logs.handshake, "a handshake", why);

    if (why->kind == ERROR_INVALID)
        peer_refuse(peer, &agents->logs.protocol, "a frame", why);
    else
        peer_free(peer);
}

static int converse(struct peer *peer, struct error *err)
{
    if (peer->state == PEER_SECURING) {
        int secured = channel_handshake(peer->channel, err);
        if (secured <= 0)
            return secured;
        peer_enter(peer, PEER_INTRODUCING);
    }
    while (peer->state != PEER_PARTING) {
        struct frame frame;
        size_t bytes_max =
            peer->state == PEER_ADMITTED ? FRAME_BYTES_MAX : FRAME_STRANGER_BYTES_MAX;
        int received = channel_receive(peer->channel, bytes_max, &frame, err);
        if (received <= 0)
            return received;
        if (talk_hear(peer, &frame, err) < 0)
            return -1;
    }
    return 0;
}

static void serve(struct peer *peer)
{
    struct error err;
    if (peer->state != PEER_PARTING) {
        if (converse(peer, &err) < 0)
            fail(peer, &err);
        else if (peer->state == PEER_ADMITTED)
            rest(peer, traffic_report(peer));
    } else if (channel_linger(peer->channel)) {
        peer_free(peer);
    }
}

void peer_serve(void *context)
{
    struct peer *peer = context;
    struct agents *agents = peer->agents;
    if (peer->state == PEER_ADMITTED) {
        serve(peer);
    } else if (admission_has_time(agents)) { /* If not, the channel calls again next turn. */
        int64_t start_ms = clock_mono_ms();
        serve(peer);
        admission_charge(agents, clock_mono_ms() - start_ms);
    }
}

void peer_open(struct agents *agents, int fd)
{
    SSL *tls = SSL_new(agents->tls);
    if (!tls) {
        close(fd);
        return;
    }
    SSL_set_accept_state(tls);

    struct peer *peer = NEW(struct peer);
    peer->id = ++agents->last_id;
    peer->agents = agents;
    peer->address = net_peer_host(fd);
    peer->channel = channel_new(agents->config.loop, fd, tls, peer_serve, peer);
    peer->deadline = evtimer_new(agents->config.loop, on_deadline, peer);
    HASH_ADD(hh, agents->peers, id, sizeof(peer->id), peer);
    peer_enter(peer, PEER_SECURING);
}
