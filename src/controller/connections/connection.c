#include "controller/connections/connection.h"

#include <stdlib.h>
#include <unistd.h>
#include <uthash.h>

#include "base/hash_spread.h"
#include "base/list.h"
#include "controller/connections/batch_reader.h"
#include "controller/connections/turn_budget.h"
#include "sys/clock.h"
#include "sys/net.h"

#define UNASKED_ECHO_EVERY_MS SECOND_MS

enum connection_state {
    CONNECTION_HANDSHAKING,
    CONNECTION_INTRODUCING, /* Its join or hello is awaited. */
    CONNECTION_JOINING,     /* Its join is being recorded. */
    CONNECTION_ADMITTED,
    CONNECTION_CLOSING, /* It has been told all that it will be, and has time to read that. */
};

/* How long an unadmitted connection may stay in each state before it is freed, so that idle clients
 * cannot keep their places. A trickle of bytes does not extend the time. */
static const int64_t time_allowed_ms[] = {
    [CONNECTION_HANDSHAKING] = 10 * SECOND_MS,
    [CONNECTION_INTRODUCING] = 10 * SECOND_MS,
    [CONNECTION_JOINING] = 30 * SECOND_MS,
    [CONNECTION_CLOSING] = 2 * SECOND_MS,
};

struct connection {
    uint64_t id;
    struct connections *owner;
    enum connection_state state;
    char *address;
    struct channel *channel;
    void *context;       /* The handler's, once the connection is admitted. */
    struct event *timer; /* Its deadline or, once it is admitted, the end of a pause in reading. */
    struct list unadmitted_link;
    int64_t unadmitted_since_ms;
    int64_t echoed_ms; /* When it was last sent an echo that it had not asked for. */
    UT_hash_handle hh;
};

struct connections {
    struct event_base *loop;
    SSL_CTX *tls;
    const struct connection_handler *handler;
    void *context;

    struct connection *by_id;
    uint64_t last_id;
    struct list unadmitted; /* Oldest first. */
    size_t unadmitted_count;

    struct turn_budget *budget;  /* For the unadmitted ones. */
    struct batch_reader *reader; /* For the admitted ones. */

    /* Each cause has its own limit, so that a port scan does not hide a locked-out host. */
    struct log_limit handshake_log, slow_log, protocol_log;
};

static void set_unadmitted(struct connection *connection, bool is_unadmitted)
{
    struct connections *owner = connection->owner;
    if (is_unadmitted == list_is_linked(&connection->unadmitted_link))
        return;
    if (is_unadmitted) {
        list_append(&owner->unadmitted, &connection->unadmitted_link);
        connection->unadmitted_since_ms = clock_mono_ms();
        owner->unadmitted_count++;
    } else {
        list_remove(&connection->unadmitted_link);
        owner->unadmitted_count--;
    }
}

/* If the batch reader has no room for the socket, the loop goes on watching it. */
static void read_in_batches(struct connection *connection)
{
    if (batch_reader_add(connection->owner->reader, channel_socket(connection->channel),
                         connection))
        channel_unwatch_input(connection->channel);
}

/* What an agent sends beyond its budget waits in the kernel, which in turn slows the agent. */
static void pause_reading(struct connection *connection, int64_t pause_ms)
{
    struct timeval pause = clock_timeval(pause_ms);
    batch_reader_remove(connection->owner->reader, channel_socket(connection->channel));
    evtimer_add(connection->timer, &pause);
}

static void enter(struct connection *connection, enum connection_state state)
{
    connection->state = state;
    set_unadmitted(connection, state != CONNECTION_ADMITTED);
    if (state == CONNECTION_ADMITTED) {
        evtimer_del(connection->timer);
        connection->echoed_ms = clock_mono_ms();
        read_in_batches(connection);
    } else {
        struct timeval allowed = clock_timeval(time_allowed_ms[state]);
        evtimer_add(connection->timer, &allowed);
    }
}

void connection_await_join(struct connection *connection)
{
    enter(connection, CONNECTION_JOINING);
}

void connection_admit(struct connection *connection, void *context)
{
    connection->context = context;
    enter(connection, CONNECTION_ADMITTED);
}

/* If the client has closed already, the socket is readable, and serve() frees the connection. */
void connection_close(struct connection *connection)
{
    enter(connection, CONNECTION_CLOSING);
    channel_linger(connection->channel);
}

void connection_dismiss(struct connection *connection, const struct error *why)
{
    channel_send(connection->channel, message_goodbye(why));
    connection_close(connection);
}

static void log_refusal(const struct connection *connection, struct log_limit *log,
                        const char *what, const struct error *why)
{
    log_limited(log, clock_mono_ms(), "agent port: refused %s from %s: %s", what,
                connection->address, why->text);
}

void connection_refuse(struct connection *connection, struct log_limit *log, const char *what,
                       const struct error *why)
{
    log_refusal(connection, log, what, why);
    connection_dismiss(connection, why);
}

static void connection_free(struct connection *connection)
{
    struct connections *owner = connection->owner;
    if (connection->context)
        owner->handler->freed(connection->context);
    HASH_DEL(owner->by_id, connection);
    set_unadmitted(connection, false);
    batch_reader_remove(owner->reader, channel_socket(connection->channel));
    batch_reader_set_load(owner->reader, connections_count(owner));
    event_free(connection->timer);
    channel_free(connection->channel);
    free(connection->address);
    free(connection);
}

/* Free an unadmitted connection that has had its time. */
static void evict(struct connection *connection)
{
    struct error why;
    if (connection->state == CONNECTION_JOINING)
        error_set(&why, "the controller could not record the join in time");
    else
        error_set(&why, "too slow: the handshake and the first message did not come in time");

    if (connection->state != CONNECTION_CLOSING)
        log_refusal(connection, &connection->owner->slow_log, "a connection", &why);
    if (connection->state == CONNECTION_INTRODUCING || connection->state == CONNECTION_JOINING)
        connection_dismiss(connection, &why);
    connection_free(connection);
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct connection *connection = argument;
    if (connection->state == CONNECTION_ADMITTED)
        read_in_batches(connection);
    else
        evict(connection);
}

static void fail(struct connection *connection, const struct error *why)
{
    struct connections *owner = connection->owner;
    if (connection->state == CONNECTION_ADMITTED)
        owner->handler->failed(connection->context, why);
    if (connection->state == CONNECTION_HANDSHAKING)
        log_refusal(connection, &owner->handshake_log, "a handshake", why);

    if (why->kind == ERROR_INVALID)
        connection_refuse(connection, &owner->protocol_log, "a frame", why);
    else
        connection_free(connection);
}

static int take_pulse(struct connection *connection, const struct frame *frame, struct error *err)
{
    struct pulse pulse;
    if (pulse_read(frame, &pulse, err) < 0)
        return -1;
    connection->owner->handler->pulse(connection->context, pulse.counter);
    if (pulse.wants_echo)
        channel_send_pulse(connection->channel, FRAME_ECHO,
                           (struct pulse){.counter = pulse.counter});
    return 0;
}

/* A frame that has no meaning in the connection's state is ignored. */
static int take_frame(struct connection *connection, const struct frame *frame, struct error *err)
{
    const struct connections *owner = connection->owner;
    if (connection->state == CONNECTION_INTRODUCING && frame->type == FRAME_MESSAGE)
        return owner->handler->introduction(owner->context, connection, frame, err);
    if (connection->state == CONNECTION_ADMITTED && frame->type == FRAME_MESSAGE)
        return owner->handler->message(connection->context, frame, err);
    if (connection->state == CONNECTION_ADMITTED && frame->type == FRAME_PULSE)
        return take_pulse(connection, frame, err);
    return 0;
}

static int receive(struct connection *connection, struct error *err)
{
    if (connection->state == CONNECTION_HANDSHAKING) {
        int secured = channel_handshake(connection->channel, err);
        if (secured <= 0)
            return secured;
        enter(connection, CONNECTION_INTRODUCING);
    }
    while (connection->state != CONNECTION_CLOSING) {
        struct frame frame;
        size_t bytes_max =
            connection->state == CONNECTION_ADMITTED ? FRAME_BYTES_MAX : FRAME_UNADMITTED_BYTES_MAX;
        int received = channel_receive(connection->channel, bytes_max, &frame, err);
        if (received <= 0)
            return received;
        if (take_frame(connection, &frame, err) < 0)
            return -1;
    }
    return 0;
}

/* An agent that is not paced has its pulses stuck behind its bulk, and with them its request for an
 * echo. Unanswered, it would hang up and start again. */
static void echo_unasked(struct connection *connection)
{
    int64_t now_ms = clock_mono_ms();
    if (channel_is_paced(connection->channel) ||
        now_ms - connection->echoed_ms < UNASKED_ECHO_EVERY_MS)
        return;
    connection->echoed_ms = now_ms;
    channel_send_pulse(connection->channel, FRAME_ECHO, (struct pulse){0});
}

static void report_traffic(struct connection *connection)
{
    struct channel_traffic traffic = channel_take_traffic(connection->channel);
    if (traffic.is_bulk)
        echo_unasked(connection);
    int64_t pause_ms = connection->owner->handler->traffic(connection->context, &traffic);
    if (pause_ms != 0)
        pause_reading(connection, pause_ms);
}

/* This may free the connection. */
static void serve(struct connection *connection)
{
    struct error err;
    if (connection->state == CONNECTION_CLOSING) {
        if (channel_linger(connection->channel))
            connection_free(connection);
    } else if (receive(connection, &err) < 0) {
        fail(connection, &err);
    } else if (connection->state == CONNECTION_ADMITTED) {
        report_traffic(connection);
    }
}

/* If this turn has no time for an unadmitted connection, its channel calls again in the next. */
static void on_ready(void *context)
{
    struct connection *connection = context;
    struct turn_budget *budget = connection->owner->budget;
    if (connection->state == CONNECTION_ADMITTED) {
        serve(connection);
    } else if (turn_budget_has_time(budget)) {
        int64_t start_ms = clock_mono_ms();
        serve(connection);
        turn_budget_charge(budget, clock_mono_ms() - start_ms);
    }
}

uint64_t connection_id(const struct connection *connection)
{
    return connection->id;
}

const char *connection_address(const struct connection *connection)
{
    return connection->address;
}

X509 *connection_certificate(const struct connection *connection)
{
    return channel_peer_certificate(connection->channel);
}

int connection_datagram_key(const struct connection *connection, struct datagram_key *key,
                            struct error *err)
{
    return channel_datagram_key(connection->channel, key, err);
}

bool connection_awaits_join(const struct connection *connection)
{
    return connection->state == CONNECTION_JOINING;
}

bool connection_is_admitted(const struct connection *connection)
{
    return connection->state == CONNECTION_ADMITTED;
}

void *connection_context(const struct connection *connection)
{
    return connection->context;
}

bool connection_send(struct connection *connection, json_t *message)
{
    return channel_send(connection->channel, message);
}

bool connection_send_latest(struct connection *connection, const char *subject, json_t *message)
{
    return channel_send_latest(connection->channel, subject, message);
}

void connection_send_chunk(struct connection *connection, const struct chunk *chunk)
{
    channel_send_chunk(connection->channel, chunk);
}

bool connection_is_sending(const struct connection *connection, const char *subject)
{
    return channel_is_sending(connection->channel, subject);
}

void connection_pace(struct connection *connection)
{
    channel_pace(connection->channel);
}

bool connection_is_paced(const struct connection *connection)
{
    return channel_is_paced(connection->channel);
}

void connections_add(struct connections *connections, int fd)
{
    SSL *tls = SSL_new(connections->tls);
    if (!tls) {
        close(fd);
        return;
    }
    SSL_set_accept_state(tls);

    struct connection *connection = NEW(struct connection);
    connection->id = ++connections->last_id;
    connection->owner = connections;
    connection->address = net_peer_host(fd);
    connection->channel = channel_new(connections->loop, fd, tls, on_ready, connection);
    connection->timer = evtimer_new(connections->loop, on_timer, connection);
    HASH_ADD(hh, connections->by_id, id, sizeof(connection->id), connection);
    HASH_SPREAD(connections->by_id);
    batch_reader_set_load(connections->reader, connections_count(connections));
    enter(connection, CONNECTION_HANDSHAKING);
}

struct connection *connections_find(const struct connections *connections, uint64_t id)
{
    struct connection *connection;
    HASH_FIND(hh, connections->by_id, &id, sizeof(id), connection);
    return connection;
}

size_t connections_count(const struct connections *connections)
{
    return HASH_COUNT(connections->by_id);
}

size_t connections_unadmitted_count(const struct connections *connections)
{
    return connections->unadmitted_count;
}

bool connections_are_backlogged(const struct connections *connections)
{
    return turn_budget_was_exhausted(connections->budget);
}

bool connections_evict_unadmitted(struct connections *connections, int64_t age_ms)
{
    if (list_is_empty(&connections->unadmitted))
        return false;
    struct connection *oldest =
        CONTAINER_OF(connections->unadmitted.next, struct connection, unadmitted_link);
    if (clock_mono_ms() - oldest->unadmitted_since_ms < age_ms)
        return false;
    evict(oldest);
    return true;
}

void connections_set_tls(struct connections *connections, SSL_CTX *tls)
{
    SSL_CTX_free(connections->tls); /* Open connections have references of their own. */
    connections->tls = tls;
}

struct connections *connections_new(struct event_base *loop, SSL_CTX *tls,
                                    const struct connection_handler *handler, void *context,
                                    struct error *err)
{
    struct batch_reader *reader = batch_reader_new(loop, on_ready, err);
    if (!reader) {
        SSL_CTX_free(tls);
        return NULL;
    }
    struct connections *connections = NEW(struct connections);
    *connections = (struct connections){.loop = loop,
                                        .tls = tls,
                                        .handler = handler,
                                        .context = context,
                                        .budget = turn_budget_new(loop),
                                        .reader = reader};
    list_init(&connections->unadmitted);
    return connections;
}

void connections_close_all(struct connections *connections)
{
    struct connection *connection, *next;
    HASH_ITER(hh, connections->by_id, connection, next)
        connection_free(connection);
}

void connections_free(struct connections *connections)
{
    connections_close_all(connections);
    batch_reader_free(connections->reader);
    turn_budget_free(connections->budget);
    SSL_CTX_free(connections->tls);
    free(connections);
}
