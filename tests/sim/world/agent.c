#include "world/agent.h"

#include "world/world.h"

#define DIAL_TIMEOUT_MS (10 * SECOND_MS)
#define RETRY_SOON_MAX_MS (10 * SECOND_MS)
#define RETRY_SOON_FOR_MS (5 * MINUTE_MS)
#define RETRY_MAX_MS MINUTE_MS

void agent_tell(struct world *world, struct machine *machine, struct message message)
{
    message.connection = machine->agent.connection;
    if (machine->agent.state == AGENT_CONNECTED)
        network_send_up(world, message);
    else
        json_decref(message.body);
}

int64_t agent_read_clock(const struct world *world, struct machine *machine)
{
    machine->agent.told_ahead_ms = machine->clock_ahead_ms;
    return world_true_wall_ms(world) + machine->clock_ahead_ms;
}

static void hang_up(struct world *world, struct machine *machine, bool closes)
{
    struct agent *agent = &machine->agent;
    network_flush(machine);
    if (closes && agent->connection && !network_is_cut(&machine->wiring, LINK))
        network_send_up(world,
                        (struct message){.type = MESSAGE_CLOSED, .connection = agent->connection});
    prober_forget_all(&agent->prober);
    if (agent->state == AGENT_CONNECTED)
        agent->changed_ms = world->now_ms;
    agent->connection = 0;
    agent->state = AGENT_RESTING;
}

static void back_off(struct world *world, struct machine *machine)
{
    struct agent *agent = &machine->agent;
    hang_up(world, machine, true);
    bool recent = world->now_ms - agent->changed_ms < RETRY_SOON_FOR_MS;
    int64_t longest_ms =
        backoff_ms(SECOND_MS, recent ? RETRY_SOON_MAX_MS : RETRY_MAX_MS, ++agent->failures);
    world_schedule(world, &agent->timer, world_between(world, longest_ms / 4, longest_ms));
}

static void dial(struct world *world, struct machine *machine)
{
    struct agent *agent = &machine->agent;
    agent->state = AGENT_DIALLING;
    agent->connection = network_new_connection(machine);
    if (machine->wiring.firewall != FIREWALL_NO_DIALS)
        network_send_up(world,
                        (struct message){.type = MESSAGE_HELLO, .connection = agent->connection});
    world_schedule(world, &agent->timer, DIAL_TIMEOUT_MS);
}

static void keep_alive(struct world *world, struct machine *machine)
{
    struct agent *agent = &machine->agent;
    struct pulse pulse;
    enum keepalive_step step =
        keepalive_step(&agent->keepalive, agent->heard_ms, world->now_ms, &pulse);
    if (step == KEEPALIVE_GIVE_UP) {
        world_trace(world, "%s: the agent gives up on its link", machine->title);
        back_off(world, machine);
        return;
    }
    if (step == KEEPALIVE_PULSE)
        agent_tell(world, machine,
                   (struct message){.type = MESSAGE_PULSE,
                                    .number = pulse.counter,
                                    .wants_echo = pulse.wants_echo});
    if (agent->told_ahead_ms != machine->clock_ahead_ms)
        agent_tell(
            world, machine,
            (struct message){.type = MESSAGE_CLOCK, .wall_ms = agent_read_clock(world, machine)});
    timers_set(&world->events, &agent->timer, keepalive_due_ms(&agent->keepalive));
}

static void on_timer(void *world, struct timer *timer)
{
    struct machine *machine = CONTAINER_OF(timer, struct machine, agent.timer);
    if (machine->agent.state == AGENT_RESTING)
        dial(world, machine);
    else if (machine->agent.state == AGENT_DIALLING)
        back_off(world, machine);
    else
        keep_alive(world, machine);
}

static void send_datagrams(void *world, struct timer *timer)
{
    struct agent *agent = CONTAINER_OF(timer, struct agent, datagrams.timer);
    struct message message = {.type = MESSAGE_DATAGRAM,
                              .connection = agent->datagrams.connection,
                              .number = ++agent->datagrams.counter};
    for (message.path = MGMT; message.path < PATH_COUNT; message.path++) {
        if (agent->datagrams.paths[message.path]) {
            network_send_datagram(world, message);
            world_schedule(world, timer, agent->datagrams.period_ms);
        }
    }
}

static void configure(struct world *world, struct agent *agent, json_t *settings)
{
    if (agent->state != AGENT_CONNECTED)
        agent->keepalive = (struct keepalive){0};
    agent->state = AGENT_CONNECTED;
    agent->failures = 0;
    int64_t period_ms = json_get_int(settings, "period_ms", 0);
    keepalive_configure(&agent->keepalive, period_ms, json_get_int(settings, "link_timeout_ms", 0),
                        world->now_ms);
    world_schedule(world, &agent->timer, 0);

    agent->datagrams.connection = agent->connection;
    agent->datagrams.period_ms = period_ms;
    for (enum path path = MGMT; path < PATH_COUNT; path++)
        agent->datagrams.paths[path] =
            json_get_text(json_object_get(settings, "networks"), path_names[path]) != NULL;
    world_schedule(world, &agent->datagrams.timer, 0);
}

static void take(struct world *world, struct machine *machine, const struct message *message)
{
    struct agent *agent = &machine->agent;
    agent->heard_ms = world->now_ms;
    if (message->type == MESSAGE_CONFIGURE) {
        bool is_welcome = agent->state != AGENT_CONNECTED;
        configure(world, agent, message->body);
        if (is_welcome)
            lease_report(world, machine);
    } else if (message->type == MESSAGE_PROBE) {
        REQUIRE(world, agent->state == AGENT_CONNECTED, "a probe came before the settings");
        prober_take_probe(machine, message);
    } else if (message->type == MESSAGE_FORGET) {
        prober_forget(&agent->prober, message->subject);
    } else if (message->type == MESSAGE_FIX || message->type == MESSAGE_ASK_FIX) {
        fixer_take(world, machine, message);
    } else if (message->type == MESSAGE_LEASE) {
        lease_take(world, machine, message);
    } else if (message->type == MESSAGE_CLOSED) {
        back_off(world, machine);
    } else if (message->type == MESSAGE_REFUSED) {
        hang_up(world, machine, false);
        world_schedule(world, &agent->timer, world_between(world, RETRY_MAX_MS / 2, RETRY_MAX_MS));
    }
}

void agent_receive(struct world *world, struct machine *machine, struct message *message)
{
    if (message->connection == machine->agent.connection)
        take(world, machine, message);
    message_free(message);
}

void agent_start(struct world *world, struct machine *machine)
{
    struct agent *agent = &machine->agent;
    if (agent->state != AGENT_OFF)
        return;
    agent->state = AGENT_RESTING;
    agent->starts++;
    agent->failures = 0;
    agent->changed_ms = world->now_ms;
    agent->timer.fire = on_timer;
    agent->datagrams.timer.fire = send_datagrams;
    world_schedule(world, &agent->timer, world_between(world, 1, SECOND_MS));
    fixer_resume(world, machine);
}

void agent_stop(struct world *world, struct machine *machine, bool closes)
{
    struct agent *agent = &machine->agent;
    hang_up(world, machine, closes);
    agent->state = AGENT_OFF;
    fixer_interrupt(world, machine);
    lease_forget_side_connection(world, machine);
    timers_cancel(&world->events, &agent->timer);
    timers_cancel(&world->events, &agent->datagrams.timer);
}
