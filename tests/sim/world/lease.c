#include "world/lease.h"

#include "world/world.h"

#define BOOTS_MAX 3
#define UNDO_PART_MAX_MS (2 * SECOND_MS)
#define HANDSHAKE_MAX_MS 60

static bool was_lost(const struct lease *lease)
{
    return lease->state >= IS_RESTORING;
}

bool lease_is_unsettled(const struct lease *lease)
{
    return lease->state == HOLDS_TRIAL || (was_lost(lease) && lease->state < HAS_UNDONE);
}

static bool is_for(const struct lease *lease, const char *step_id)
{
    return lease->state != HOLDS_NOTHING && text_equal(lease->step->id, step_id);
}

static void say(struct world *world, struct machine *machine, const char *id, enum lease_news news)
{
    agent_tell(
        world, machine,
        (struct message){.type = MESSAGE_LEASE_STATE, .number = news, .body = json_string(id)});
}

void lease_report(struct world *world, struct machine *machine)
{
    const struct lease *lease = &machine->lease;
    if (lease->state >= HAS_KEPT)
        say(world, machine, lease->step->id,
            lease->state == HAS_KEPT             ? LEASE_KEPT
            : lease->state == HAS_UNDONE         ? LEASE_UNDONE
            : lease->state == HAS_FAILED_TO_UNDO ? LEASE_UNDO_FAILED
                                                 : LEASE_UNDOING);
}

static void settle(struct world *world, struct machine *machine, enum lease_state state)
{
    world_trace(world, "%s: %s", machine->title,
                state == HAS_KEPT     ? "keeps its step"
                : state == HAS_UNDONE ? "has undone its step by itself"
                                      : "has failed to undo its step by itself");
    if (state == HAS_UNDONE)
        coverage_note(world, SEEN_OWN_UNDO);
    machine->lease.state = state;
    machine->lease.step->kept = state == HAS_KEPT;
    timers_cancel(&world->events, &machine->lease.guard);
    lease_report(world, machine);
}

static void begin_part(struct world *world, struct lease *lease, enum lease_state part)
{
    lease->state = part;
    world_schedule(world, &lease->guard, world_between(world, 1, UNDO_PART_MAX_MS));
}

static void follow_restoring(struct world *world, struct machine *machine)
{
    if (machine->lease.has_after)
        begin_part(world, &machine->lease, IS_IN_HOOK);
    else
        settle(world, machine, HAS_UNDONE);
}

static void restore(struct world *world, struct machine *machine)
{
    enum undo_outcome outcome = copies_restore(world, machine, machine->lease.step->id);
    if (outcome == UNDO_DONE) {
        follow_restoring(world, machine);
    } else if (outcome == UNDO_DONE_BUT_FOR_REBOOT) {
        machine->lease.state = IS_REBOOTING;
        machine_reboot(world, machine);
    } else {
        settle(world, machine, HAS_FAILED_TO_UNDO);
    }
}

static void on_guard_timer(void *world, struct timer *timer)
{
    struct machine *machine = CONTAINER_OF(timer, struct machine, lease.guard);
    struct lease *lease = &machine->lease;
    if (lease->state == IS_RESTORING) {
        restore(world, machine);
    } else if (lease->state == IS_IN_HOOK) {
        machine->drained &= machine->fixer.hooks_fail;
        settle(world, machine, machine->fixer.hooks_fail ? HAS_FAILED_TO_UNDO : HAS_UNDONE);
    } else if (lease->state == HOLDS_TRIAL && !machine->fixer.running) {
        world_trace(world, "%s: its lease runs out", machine->title);
        begin_part(world, lease, IS_RESTORING);
        lease_report(world, machine);
    }
}

static void restart_term(struct world *world, struct lease *lease)
{
    lease->guard.fire = on_guard_timer;
    world_schedule(world, &lease->guard, lease->boots >= BOOTS_MAX ? 0 : lease->term_ms);
}

bool lease_admits(struct world *world, struct machine *machine, const char *step_id)
{
    const struct lease *lease = &machine->lease;
    if (!is_for(lease, step_id))
        return !lease_is_unsettled(lease);
    if (was_lost(lease))
        lease_report(world, machine);
    return !was_lost(lease);
}

void lease_forget_side_connection(struct world *world, struct machine *machine)
{
    machine->lease.has_reached = false;
    timers_cancel(&world->events, &machine->lease.side_connection);
}

void lease_begin_fix(struct world *world, struct machine *machine, const json_t *step)
{
    struct lease *lease = &machine->lease;
    lease_forget_side_connection(world, machine);
    lease->boots = 0;
    if (!json_object_get(step, "lease_ms"))
        return;
    lease->has_after &= lease->state == HOLDS_TRIAL;
    lease->has_after |= json_object_get(step, "after") != NULL;
    lease->state = HOLDS_TRIAL;
    lease->term_ms = json_get_int(step, "lease_ms", 0);
    lease->step = copies_open(machine, json_get_text(step, "id"));
    lease->step->leased = true;
    lease->step->kept = false;
}

void lease_end_fix(struct world *world, struct machine *machine, bool ends_trial)
{
    struct lease *lease = &machine->lease;
    if (lease->state == HOLDS_TRIAL && ends_trial)
        lease->state = HOLDS_NOTHING;
    if (lease->state == HOLDS_TRIAL)
        restart_term(world, lease);
}

static void grant(struct world *world, struct machine *machine, bool keep)
{
    struct lease *lease = &machine->lease;
    if (lease->state != HOLDS_TRIAL) {
        lease_report(world, machine);
    } else if (keep) {
        machine->kept_what_it_had_lost |= copies_were_overtaken(machine, lease->step);
        settle(world, machine, HAS_KEPT);
    } else {
        lease->boots = 0;
        restart_term(world, lease);
        say(world, machine, lease->step->id, LEASE_RENEWED);
    }
}

static void on_side_connection(void *context, struct timer *timer)
{
    struct world *world = context;
    struct machine *machine = CONTAINER_OF(timer, struct machine, lease.side_connection);
    const struct weather *weather = &machine->wiring.weather[LINK];
    if (machine->wiring.firewall != FIREWALL_OPEN || weather->cut ||
        world_chance(world, weather->loss_percent) || !controller_is_serving(world) ||
        !machine->original->declared.host)
        return;
    machine->lease.has_reached = true;
    grant(world, machine, machine->lease.keep_awaits);
}

void lease_take(struct world *world, struct machine *machine, const struct message *message)
{
    struct lease *lease = &machine->lease;
    const char *id = json_string_value(message->body);
    if (!is_for(lease, id)) {
        say(world, machine, id, LEASE_UNKNOWN);
    } else if (lease->state != HOLDS_TRIAL || (lease->has_reached && !message->keep)) {
        grant(world, machine, false);
    } else if (!machine->fixer.running) {
        int64_t longest_ms = HANDSHAKE_MAX_MS + machine->wiring.weather[LINK].delay_ms;
        lease->keep_awaits = message->keep;
        lease->side_connection.fire = on_side_connection;
        if (!lease->side_connection.slot)
            world_schedule(world, &lease->side_connection, world_between(world, 1, longest_ms));
    }
}

void lease_power_off(struct world *world, struct machine *machine)
{
    timers_cancel(&world->events, &machine->lease.guard);
}

/* The hook runs at most once, so an undo that loses power in it has failed. */
void lease_boot(struct world *world, struct machine *machine)
{
    struct lease *lease = &machine->lease;
    lease->boots++;
    if (lease->state == HOLDS_TRIAL)
        restart_term(world, lease);
    else if (lease->state == IS_RESTORING)
        begin_part(world, lease, IS_RESTORING);
    else if (lease->state == IS_REBOOTING)
        follow_restoring(world, machine);
    else if (lease->state == IS_IN_HOOK)
        settle(world, machine, HAS_FAILED_TO_UNDO);
}
