#include <stdlib.h>

#include "floor.h"
#include "wire.h"

/* As muster-swarm does under the default heartbeat. */
#define HANDSHAKES_MAX 64
#define PERIOD_S 1
#define QUIET_PULSES_MAX 5 /* Then one asks for an echo. */

struct agent {
    struct wire wire;
    struct event *timer;
    int quiet_pulses;
    bool welcomed;
};

static struct {
    struct event_base *loop;
    SSL_CTX *context;
    struct sockaddr_in address;
    struct agent *agents;
    size_t count, dialled;
} client;

static void dial_next(void);

static void pulse(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct agent *agent = argument;
    wire_send(&agent->wire, WIRE_PULSE, ++agent->quiet_pulses > QUIET_PULSES_MAX);
}

/* Each keeps the phase of its handshake, so the pulses come spread over the period. */
static void on_open(struct wire *wire)
{
    struct agent *agent = (struct agent *)wire;
    agent->timer = event_new(client.loop, -1, EV_PERSIST, pulse, agent);
    require(agent->timer && event_add(agent->timer, &(struct timeval){.tv_sec = PERIOD_S}) == 0,
            "set a timer");
    wire_send(wire, WIRE_PULSE, true);
}

static void on_frame(struct wire *wire, enum wire_type type, bool wants_echo)
{
    (void)wants_echo;
    struct agent *agent = (struct agent *)wire;
    agent->quiet_pulses = 0;
    if (type == WIRE_MESSAGE)
        wire_send(wire, WIRE_MESSAGE, false);
    /* The first echo stands for the welcome: the server has finished this handshake too. */
    if (!agent->welcomed)
        dial_next();
    agent->welcomed = true;
}

/* On loopback, connect() returns at once. */
static void dial_next(void)
{
    static const struct wire_handlers handlers = {.opened = on_open, .received = on_frame};
    if (client.dialled == client.count)
        return;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    require(fd >= 0 &&
                connect(fd, (struct sockaddr *)&client.address, sizeof(client.address)) == 0 &&
                evutil_make_socket_nonblocking(fd) == 0,
            "connect");
    wire_open(&client.agents[client.dialled++].wire, client.loop, client.context, fd, &handlers);
}

/* Timers that were rounded to the kernel's tick would send pulses in bunches, which are cheaper to
 * receive than those of a swarm. */
static struct event_base *new_precise_loop(void)
{
    struct event_config *config = event_config_new();
    require(config && event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER) == 0,
            "configure the loop");
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    return loop;
}

void client_run(struct sockaddr_in address, size_t count)
{
    client.address = address;
    client.count = count;
    client.agents = calloc(count, sizeof(struct agent));
    client.context = wire_context_new(TLS_client_method(), "client.pem");
    client.loop = new_precise_loop();
    require(client.agents && client.loop, "start");
    for (int i = 0; i < HANDSHAKES_MAX; i++)
        dial_next();
    event_base_dispatch(client.loop);
}
