#include "world/network.h"

#include <stdlib.h>

#include "world/world.h"

#define LATENCY_MAX_MS 8
#define RESEND_FIRST_MS 200
#define RESEND_MAX_MS (30 * SECOND_MS)
#define MACHINE_BITS 24 /* The low ones of a connection's number. */

const char *const path_names[] = {LINK_NETWORK, "mgmt", "cluster", NULL};

struct message *message_of_type(enum message_type type)
{
    struct message *message = NEW(struct message);
    message->type = type;
    return message;
}

static struct message *message_copy(const struct message *original)
{
    struct message *message = message_of_type(original->type);
    *message = *original;
    return message;
}

void message_free(struct message *message)
{
    json_decref(message->body);
    free(message);
}

void messages_free(struct list *messages)
{
    for (struct list *link; (link = list_pop(messages));)
        message_free(CONTAINER_OF(link, struct message, link));
}

uint64_t network_new_connection(struct machine *machine)
{
    return ++machine->agent.dials << MACHINE_BITS | machine->number;
}

struct machine *network_machine(const struct world *world, uint64_t connection)
{
    return world->machines[connection % (1 << MACHINE_BITS)];
}

bool network_is_cut(const struct wiring *wiring, enum path path)
{
    return wiring->weather[path].cut || wiring->firewall == FIREWALL_SHUT;
}

static int64_t travel_ms(struct world *world, const struct weather *weather)
{
    return world_between(world, 1, LATENCY_MAX_MS + weather->delay_ms);
}

/* A message that is late holds up those behind it, and a cut holds them all. */
static void drain(void *context, struct timer *timer)
{
    struct world *world = context;
    struct pipe *pipe = CONTAINER_OF(timer, struct pipe, timer);
    for (struct list *link; (link = list_pop(&pipe->messages));) {
        struct message *message = CONTAINER_OF(link, struct message, link);
        struct machine *machine = network_machine(world, message->connection);
        bool cut = network_is_cut(&machine->wiring, LINK);
        if (cut || message->arrival.at_ms > world->now_ms) {
            list_append(pipe->messages.next, link);
            timers_set(&world->events, timer, cut ? NEVER : message->arrival.at_ms);
            return;
        }
        if (message->connection == machine->wiring.severed)
            message_free(message);
        else if (pipe == &machine->wiring.up)
            controller_receive(world, message);
        else
            agent_receive(world, machine, message);
    }
}

static void send_over(struct world *world, struct pipe *pipe, const struct weather *weather,
                      struct message *message)
{
    int64_t delay_ms = travel_ms(world, weather);
    for (uint64_t losses = 1; world_chance(world, weather->loss_percent); losses++)
        delay_ms += backoff_ms(RESEND_FIRST_MS, RESEND_MAX_MS, losses);
    message->arrival.at_ms = world->now_ms + min_ms(delay_ms, RESEND_MAX_MS);
    list_append(&pipe->messages, &message->link);
    if (!pipe->timer.slot && !weather->cut)
        timers_set(&world->events, &pipe->timer, message->arrival.at_ms);
}

void network_send_up(struct world *world, struct message message)
{
    struct wiring *wiring = &network_machine(world, message.connection)->wiring;
    send_over(world, &wiring->up, &wiring->weather[LINK], message_copy(&message));
}

void network_send_down(struct world *world, struct message message)
{
    struct wiring *wiring = &network_machine(world, message.connection)->wiring;
    send_over(world, &wiring->down, &wiring->weather[LINK], message_copy(&message));
}

static void land(void *world, struct timer *timer)
{
    struct message *message = CONTAINER_OF(timer, struct message, arrival);
    list_remove(&message->link);
    controller_receive(world, message);
}

void network_send_later(struct world *world, struct message message, int64_t delay_ms)
{
    struct message *datagram = message_copy(&message);
    datagram->arrival.fire = land;
    list_append(&world->datagrams, &datagram->link);
    world_schedule(world, &datagram->arrival, delay_ms);
}

void network_send_datagram(struct world *world, struct message message)
{
    struct machine *machine = network_machine(world, message.connection);
    const struct weather *weather = &machine->wiring.weather[message.path];
    if (!network_is_cut(&machine->wiring, message.path) &&
        !world_chance(world, weather->loss_percent))
        network_send_later(world, message, travel_ms(world, weather));
}

void network_init(struct wiring *wiring)
{
    list_init(&wiring->up.messages);
    list_init(&wiring->down.messages);
    wiring->up.timer.fire = wiring->down.timer.fire = drain;
}

void network_fini(struct wiring *wiring)
{
    messages_free(&wiring->up.messages);
    messages_free(&wiring->down.messages);
}

void network_flush(struct machine *machine)
{
    network_fini(&machine->wiring);
}

static void resend_soon(struct world *world, struct wiring *wiring)
{
    world_schedule(world, &wiring->up.timer, world_between(world, 1, RESEND_FIRST_MS));
    world_schedule(world, &wiring->down.timer, world_between(world, 1, RESEND_FIRST_MS));
}

void network_set_firewall(struct world *world, struct machine *machine, enum firewall firewall)
{
    static const char *const words[] = {"is open", "stops new connections", "stops everything"};
    struct wiring *wiring = &machine->wiring;
    if (firewall == wiring->firewall)
        return;
    world_trace(world, "%s: its firewall %s", machine->title, words[firewall]);
    if (wiring->firewall == FIREWALL_SHUT)
        resend_soon(world, wiring);
    wiring->firewall = firewall;
    witness_fault(world, machine);
}

void network_set(struct world *world, struct machine *machine, enum path path,
                 struct weather weather)
{
    struct wiring *wiring = &machine->wiring;
    struct weather *old = &wiring->weather[path];
    if (weather.cut == old->cut && weather.loss_percent == old->loss_percent &&
        weather.delay_ms == old->delay_ms)
        return;
    world_trace(world, "%s: %s is %s, with %d%% loss and %s delay", machine->title,
                path_names[path], weather.cut ? "cut" : "open", weather.loss_percent,
                duration_text(weather.delay_ms).text);
    if (path == LINK && old->cut)
        resend_soon(world, wiring);
    *old = weather;
    witness_fault(world, machine);
}

void network_sever(struct world *world, struct machine *machine)
{
    world_trace(world, "%s: its connection is left half open", machine->title);
    machine->wiring.severed = machine->agent.connection;
    witness_fault(world, machine);
}
