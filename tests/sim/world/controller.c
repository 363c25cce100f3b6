#include "world/controller.h"

#include <inttypes.h>
#include <stdlib.h>

#include "rules/rules.h"
#include "world/world.h"

#include "core/health/health.h"
#include "core/model/state.h"

#define RUNS_PER_TURN_MAX 1000 /* And one for each machine, as work comes in slices. */

/* Turns are taken on a grid of time. A coarse one keeps the steps of a large fleet few. */
#define FINE_GRAIN_MS 10
#define COARSE_GRAIN_MS 40
#define BRIEF_STALL_MAX_MS (5 * SECOND_MS)
#define COARSE_FROM_MACHINES 25

static void wake_at(struct world *world, int64_t at_ms)
{
    struct controller *controller = &world->controller;
    int64_t grain_ms =
        world->machine_count < COARSE_FROM_MACHINES ? FINE_GRAIN_MS : COARSE_GRAIN_MS;
    at_ms = (max_ms(at_ms, controller->resume_ms) + grain_ms - 1) / grain_ms * grain_ms;
    if (!controller->turn.slot || at_ms < controller->turn.at_ms)
        timers_set(&world->events, &controller->turn, at_ms);
}

void controller_wake(struct world *world)
{
    wake_at(world, world->now_ms);
}

static void reply(struct world *world, uint64_t connection, enum message_type type)
{
    network_send_down(world, (struct message){.type = type, .connection = connection});
}

static char *boot_id_of(const struct machine *machine)
{
    return xasprintf("%zu-%" PRIu64, machine->number, machine->boots);
}

static void take_hello(struct world *world, struct machine *machine, uint64_t connection)
{
    if (connection != machine->agent.connection)
        return; /* It gave up before the handshake was through. */
    char *boot_id = boot_id_of(machine);
    char *instance = xasprintf("%zu-%" PRIu64, machine->number, machine->agent.starts);
    struct hello hello = {.subcloud = machine->site->name,
                          .host = machine->name,
                          .key = machine->original->title,
                          .peer = machine == machine->original ? "192.0.2.1" : "192.0.2.2",
                          .boot_id = boot_id,
                          .instance = instance,
                          .can_undo = !machine->agent.is_old,
                          .wall_ms = agent_read_clock(world, machine)};
    struct error err;
    if (link_open(world->controller.core, connection, &hello, world_now(world), &err) == 0) {
        world_trace(world, "%s: is admitted", machine->title);
        witness_connect(world, machine->original, connection);
        witness_clock(world, machine->original, !machine->clock_ahead_ms);
    } else {
        world_trace(world, "%s: is refused: %s", machine->title, err.text);
        reply(world, connection, MESSAGE_REFUSED);
    }
    free(boot_id);
    free(instance);
}

static void take_result(struct world *world, struct machine *host, const struct message *message)
{
    const char *error_class = message->result.error_class;
    struct probe_result result = {.check = subject_names[message->subject],
                                  .request = message->number,
                                  .facts = message->body,
                                  .unchanged = !message->body && !error_class,
                                  .error_class = error_class,
                                  .error = error_class ? "the probe did not work" : NULL,
                                  .stands = message->result.stands,
                                  .watched = message->result.watched};
    bool is_witnessed = message->subject < SUBJECT_COUNT;
    const struct audit *audit = is_witnessed ? host->witness.pairs[message->subject].audit : NULL;
    bool stood = audit && audit->standing != STANDING_NOT;
    link_probe_result(world->controller.core, message->connection, &result, world_now(world));
    if (is_witnessed)
        witness_result(world, host, message, stood);
}

static void take_note(struct world *world, struct machine *host, const struct message *message)
{
    const struct probe_note note = {.interval_ms = json_get_int(message->body, "interval_ms", 0),
                                    .age_ms = json_get_int(message->body, "age_ms", 0),
                                    .except = json_object_get(message->body, "except")};
    link_probe_note(world->controller.core, message->connection, &note, world_now(world));
    witness_note(world, host, message, &note);
}

static void take_fix_result(struct world *world, struct machine *host,
                            const struct message *message)
{
    struct fix_result result = {.id = json_string_value(message->body),
                                .outcome = (enum fix_outcome)message->number,
                                .untouched = message->fix_result.untouched,
                                .unsaved = message->fix_result.unsaved ? "no copy was made" : NULL};
    char *boot_id = boot_id_of(network_machine(world, message->connection));
    ledger_note_result(world, &result, boot_id);
    free(boot_id);
    link_fix_result(world->controller.core, message->connection, &result, world_now(world));
    witness_follow_rollouts(world, host);
}

static void take_lease_state(struct world *world, struct machine *host,
                             const struct message *message)
{
    struct lease_report report = {.step = json_string_value(message->body),
                                  .news = (enum lease_news)message->number};
    host->witness.is_undoing = report.news == LEASE_UNDOING;
    link_lease_report(world->controller.core, message->connection, &report, world_now(world));
}

static void take_from_link(struct world *world, struct machine *host, const struct message *message)
{
    struct core *core = world->controller.core;
    struct instant now = world_now(world);
    uint64_t id = message->connection;
    if (message->type == MESSAGE_CLOSED) {
        link_failed(core, id, "the connection was closed", now);
        witness_disconnect(world, host, id);
    } else if (id != host->witness.connection) {
        reply(world, id, MESSAGE_CLOSED);
    } else if (message->type == MESSAGE_PULSE) {
        link_pulse(core, id, message->number, now);
        witness_pulse(world, host, LINK);
        if (message->wants_echo)
            reply(world, id, MESSAGE_ECHO);
    } else if (message->type == MESSAGE_CLOCK) {
        link_clock(core, id, message->wall_ms, now);
        witness_clock(world, host, llabs(message->wall_ms - world_true_wall_ms(world)) < SECOND_MS);
    } else if (message->type == MESSAGE_NOTE) {
        take_note(world, host, message);
    } else if (message->type == MESSAGE_CHANGED) {
        link_noticed_change(core, id, subject_names[message->subject], now);
        witness_request(host, message->subject);
    } else if (message->type == MESSAGE_FIX_RESULT) {
        take_fix_result(world, host, message);
    } else if (message->type == MESSAGE_LEASE_STATE) {
        take_lease_state(world, host, message);
    } else {
        take_result(world, host, message);
    }
}

/* Only one that is keyed by the host's latest connection, and is no replay, is authentic. */
static void take_datagram(struct world *world, struct machine *host, const struct message *message)
{
    struct heard *heard = &host->witness.paths[message->path];
    if (message->connection != host->witness.latest_connection || message->number <= heard->counter)
        return;
    heard->counter = message->number;
    link_network_pulse(world->controller.core, host->site->name, host->name,
                       path_names[message->path], world_now(world));
    witness_pulse(world, host, message->path);
}

static void take(struct world *world, const struct message *message)
{
    static const struct error trouble = {.text = "the disk does not answer"};
    struct core *core = world->controller.core;
    struct machine *machine =
        message->connection ? network_machine(world, message->connection) : NULL;
    if (message->type == MESSAGE_COMMITTED)
        writer_committed(core, (enum commit_outcome)message->number, &trouble, world_now(world));
    else if (message->type == MESSAGE_REVISION)
        writer_revision_read(core, message->body, world_now(world));
    else if (message->type == MESSAGE_POLLED)
        polled_take_answer(world, message);
    else if (!machine || !core_is_ready(core))
        return;
    else if (message->type == MESSAGE_HELLO)
        take_hello(world, machine, message->connection);
    else if (message->type == MESSAGE_DATAGRAM)
        take_datagram(world, machine->original, message);
    else
        take_from_link(world, machine->original, message);
}

/* `check` may be NULL. Takes over `body`. */
static struct message message_for(const struct action *action, enum message_type type,
                                  const char *check, json_t *body)
{
    struct message message = {.type = type, .connection = action->link, .body = body};
    if (check)
        message.subject = (enum subject)text_find(subject_names, check);
    return message;
}

static void tell_agent(struct world *world, const struct action *action, enum message_type type,
                       const char *check, json_t *body)
{
    network_send_down(world, message_for(action, type, check, body));
}

static void send_probe(struct world *world, const struct action *action)
{
    const struct probe_order *probe = &action->probe;
    struct message message =
        message_for(action, MESSAGE_PROBE, probe->check, json_incref(probe->input));
    message.number = probe->request;
    message.probe.timeout_ms = probe->timeout_ms;
    message.probe.interval_ms = probe->interval_ms;
    message.probe.known_hash = probe->known_hash;
    if (!world->unchecked && message.subject < SUBJECT_COUNT)
        witness_probe(world, network_machine(world, action->link)->original, &message);
    network_send_down(world, message);
}

static void send_fix(struct world *world, const struct action *action)
{
    const struct fix_order *fix = &action->fix;
    json_t *body = json_pack("{ss ss sO ss sO* sI}", "kind", fix->kind, "check", fix->check,
                             "input", fix->input, "id", fix->id, "step", fix->step, "timeout_ms",
                             (json_int_t)fix->timeout_ms);
    struct message message = message_for(action, MESSAGE_FIX, fix->check, body);
    if (!world->unchecked)
        rules_check_fix(world, network_machine(world, action->link), message.subject, body);
    network_send_down(world, message);
}

static void send_lease(struct world *world, const struct action *action)
{
    struct message message =
        message_for(action, MESSAGE_LEASE, NULL, json_string(action->lease.step));
    message.keep = action->lease.keep;
    if (!world->unchecked && message.keep)
        rules_check_keep(world, action->lease.step);
    network_send_down(world, message);
}

static void carry_out(struct world *world, const struct action *action)
{
    switch (action->type) {
    case ACTION_CONFIGURE:
        tell_agent(world, action, MESSAGE_CONFIGURE, NULL, json_incref(action->configure.settings));
        break;
    case ACTION_PROBE:
        send_probe(world, action);
        break;
    case ACTION_FORGET:
        tell_agent(world, action, MESSAGE_FORGET, action->forget.check, NULL);
        break;
    case ACTION_FIX:
        send_fix(world, action);
        break;
    case ACTION_LEASE:
        send_lease(world, action);
        break;
    case ACTION_ASK_FIX:
        tell_agent(world, action, MESSAGE_ASK_FIX, NULL,
                   json_pack("{ss}", "id", action->ask_fix.id));
        break;
    case ACTION_CLOSE: {
        struct machine *machine = network_machine(world, action->link);
        world_trace(world, "%s: is dropped: %s", machine->title, action->close.why);
        witness_disconnect(world, machine->original, action->link);
        tell_agent(world, action, MESSAGE_CLOSED, NULL, NULL);
        break;
    }
    case ACTION_OUTBOUND_PROBE:
    case ACTION_POLL:
    case ACTION_POLLED_FIX:
    case ACTION_POLLED_ABORT:
        polled_carry_out(world, action);
        break;
    case ACTION_COMMIT:
        store_begin(world, action->commit.batch);
        break;
    case ACTION_READ_REVISION:
        store_begin(world, NULL);
        break;
    case ACTION_LOG:
        rules_check_log_line(world, action->log.text);
        break;
    case ACTION_ALARM:
        world->tally.delivered += action->alarm.active ? 1 : -1;
        break;
    case ACTION_RECOVER:
        rules_check_recovery(world, action->recover.subcloud, action->recover.host);
        break;
    }
}

/* Returns when the core next wants to run. */
static int64_t run_core(struct world *world)
{
    struct core *core = world->controller.core;
    int64_t wake_ms = core_run(core, world_now(world));
    bool checked = core_is_ready(core) && !world->unchecked;
    if (checked) {
        if (!world->controller.ready_ms)
            world->controller.ready_ms = world->now_ms;
        witness_run(world);
    }
    for (struct action action; core_next_action(core, &action); action_fini(&action))
        carry_out(world, &action);
    if (checked) {
        witness_deadlines(world);
        if (wake_ms > world->now_ms || world->operator_state.answered)
            rules_check(world, wake_ms > world->now_ms);
    }
    world->operator_state.answered = false;
    return wake_ms;
}

static void die(struct world *world, const char *how)
{
    struct controller *controller = &world->controller;
    if (!controller->core)
        return;
    world_trace(world, "the controller %s", how);
    rules_note_end(world);
    store_abandon(world);
    EACH_MACHINE(machine, world) {
        if (machine->agent.connection && !controller->unplugged)
            reply(world, machine->agent.connection, MESSAGE_CLOSED);
    }
    struct core *core = controller->core;
    controller->core = NULL;
    core_free(core);
    messages_free(&controller->inbox);
    timers_cancel(&world->events, &controller->turn);
}

static void take_turn(void *context, struct timer *timer)
{
    (void)timer;
    struct world *world = context;
    struct controller *controller = &world->controller;
    /* A stall can also fall between reading the input and running the core. */
    if (world->now_ms - controller->resume_ms < COARSE_GRAIN_MS && world_chance(world, 50))
        run_core(world);
    for (struct list *link; (link = list_pop(&controller->inbox));) {
        struct message *message = CONTAINER_OF(link, struct message, link);
        take(world, message);
        message_free(message);
    }
    int64_t wake_ms;
    for (size_t runs = 1; (wake_ms = run_core(world)) <= world->now_ms; runs++)
        REQUIRE(world, runs < RUNS_PER_TURN_MAX + world->machine_count, "the core spins");
    if (controller->stopping && core_is_stopped(controller->core))
        die(world, "has stopped");
    else
        wake_at(world, wake_ms);
}

void controller_receive(struct world *world, struct message *message)
{
    struct controller *controller = &world->controller;
    bool over_link = message->connection && message->type != MESSAGE_DATAGRAM;
    bool listening = controller->core && core_is_ready(controller->core);
    if (listening || (controller->core && !message->connection)) {
        list_append(&controller->inbox, &message->link);
        controller_wake(world);
        return;
    }
    if (over_link && !controller->unplugged)
        reply(world, message->connection, MESSAGE_CLOSED);
    message_free(message);
}

void controller_start(struct world *world)
{
    struct controller *controller = &world->controller;
    if (controller->core)
        return;
    world_trace(world, "the controller starts");
    controller->core = core_new(rng_next(&world->rng), world_now(world));
    controller->core->delivers_alarms = true;
    controller->runs++;
    controller->stopping = controller->unplugged = false;
    controller->ready_ms = controller->resume_ms = 0;
    INDEX_FOREACH(const struct entry, record, &world->store.records) {
        struct error err;
        REQUIRE(world, core_load(controller->core, record->name, record->body, &err) == 0, "%s",
                err.text);
    }
    rules_note_start(world);
    core_start(controller->core, world_now(world));
    controller_wake(world);
}

void controller_stop(struct world *world)
{
    if (!controller_is_serving(world))
        return;
    world_trace(world, "the controller is asked to stop");
    world->controller.stopping = true;
    core_stop(world->controller.core, world_now(world));
    controller_wake(world);
}

void controller_kill(struct world *world)
{
    die(world, "is killed");
}

void controller_unplug(struct world *world)
{
    world->controller.unplugged = true;
    die(world, "loses power");
}

void controller_stall(struct world *world, int64_t duration_ms)
{
    struct controller *controller = &world->controller;
    if (!controller_is_serving(world))
        return;
    world_trace(world, "the controller stalls for %s", duration_text(duration_ms).text);
    controller->resume_ms = world->now_ms + duration_ms;
    if (duration_ms > BRIEF_STALL_MAX_MS)
        controller->long_stall_ends_ms = controller->resume_ms;
    timers_cancel(&world->events, &controller->turn);
    controller_wake(world);
}

void controller_set_clock(struct world *world, int64_t ahead_ms)
{
    struct controller *controller = &world->controller;
    if (ahead_ms == controller->clock_ahead_ms)
        return;
    world_trace(world, "the controller's clock is set to %" PRId64 " s ahead",
                ahead_ms / SECOND_MS);
    controller->clock_ahead_ms = ahead_ms;
    controller->clock_set_ms = world->now_ms;
}

bool controller_is_serving(const struct world *world)
{
    const struct controller *controller = &world->controller;
    return controller->core && core_is_ready(controller->core) &&
           world->now_ms > controller->resume_ms;
}

bool controller_is_saved(const struct world *world)
{
    const struct core *core = world->controller.core;
    return core->writer.state == WRITER_IDLE && !core->writer.queued && !core->writer.failing &&
           list_is_empty(&core->backlog.waiting) && health_is_settled(core) &&
           list_is_empty(&core->rollouts.proposals);
}

void controller_init(struct controller *controller)
{
    list_init(&controller->inbox);
    controller->turn.fire = take_turn;
}

void controller_fini(struct world *world)
{
    controller_unplug(world);
    json_decref(world->controller.alarms_before);
}
