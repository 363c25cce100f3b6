#include "world/machine.h"

#include <stdlib.h>

#include "world/world.h"

#define REBOOT_MAX_MS (12 * SECOND_MS)

static struct machine *add_machine(struct world *world, struct site *site, const char *name)
{
    struct machine *machine = NEW(struct machine);
    machine->name = xstrdup(name);
    machine->title = xasprintf("%s/%s", site->name, name);
    machine->number = world->machine_count++;
    machine->site = site;
    machine->original = machine;
    for (size_t i = 0; i < SUBJECT_COUNT; i++)
        machine->things[i] = (struct thing){.versions = {1, 1}};
    network_init(&machine->wiring);
    prober_init(world, machine);
    /* Every story has both sorts of agent; and one with a single host, over its seeds. */
    machine->agent.keeps_no_probes = (machine->number + world->run.seed) % 3 == 0;
    world->machines = xreallocarray(world->machines, world->machine_count, sizeof(machine));
    world->machines[machine->number] = machine;
    return machine;
}

struct machine *site_add_machine(struct world *world, struct site *site)
{
    char *name = xasprintf("h%03zu", site->machines.count + 1);
    struct machine *machine = add_machine(world, site, name);
    index_add(&site->machines, machine);
    free(name);
    return machine;
}

struct site *site_build(struct world *world, size_t machine_count)
{
    struct site *site = NEW(struct site);
    site->name = xasprintf("s%05zu", world->sites.count + 1);
    index_add(&world->sites, site);

    struct batch batch = {0};
    batch_put(&batch, json_object(), SUBCLOUD_KEY, site->name);
    for (size_t i = 1; i <= machine_count; i++) {
        const struct machine *machine = site_add_machine(world, site);
        batch_put(&batch, json_pack("{ss}", "key", machine->title), HOST_KEY, site->name,
                  machine->name);
    }
    store_write(world, &batch);
    batch_fini(&batch);
    return site;
}

struct machine *machine_clone(struct world *world, struct machine *original)
{
    struct machine *clone = add_machine(world, original->site, original->name);
    clone->original = original;
    original->was_cloned = true;
    free(clone->title);
    clone->title = xasprintf("%s (clone)", original->title);
    return clone;
}

void machines_free(struct world *world)
{
    EACH_MACHINE(machine, world) {
        fixer_fini(&machine->fixer);
        copies_free(machine);
        network_fini(&machine->wiring);
        free(machine->name);
        free(machine->title);
        free(machine);
    }
    free(world->machines);
    INDEX_FOREACH(struct site, site, &world->sites) {
        index_fini(&site->machines);
        free(site->name);
        free(site);
    }
    index_fini(&world->sites);
}

void machine_power_on(struct world *world, struct machine *machine)
{
    if (machine->agent.state != AGENT_OFF)
        return;
    world_trace(world, "%s: boots", machine->title);
    machine->boots++;
    machine->asks_for_reboot = false;
    timers_cancel(&world->events, &machine->boot);
    lease_boot(world, machine);
    agent_start(world, machine);
    witness_fault(world, machine);
}

void machine_power_off(struct world *world, struct machine *machine)
{
    if (machine->agent.state == AGENT_OFF)
        return;
    world_trace(world, "%s: loses power", machine->title);
    agent_stop(world, machine, false);
    lease_power_off(world, machine);
    witness_fault(world, machine);
}

static void on_boot(void *world, struct timer *timer)
{
    machine_power_on(world, CONTAINER_OF(timer, struct machine, boot));
}

void machine_reboot(struct world *world, struct machine *machine)
{
    world_trace(world, "%s: reboots", machine->title);
    agent_stop(world, machine, true);
    lease_power_off(world, machine);
    machine->boot.fire = on_boot;
    world_schedule(world, &machine->boot, world_between(world, SECOND_MS, REBOOT_MAX_MS));
    witness_fault(world, machine);
}

void machine_restart_agent(struct world *world, struct machine *machine)
{
    if (machine->agent.state == AGENT_OFF)
        return;
    world_trace(world, "%s: its agent is restarted", machine->title);
    agent_stop(world, machine, true);
    agent_start(world, machine);
    witness_fault(world, machine);
}

void machine_upgrade_agent(struct world *world, struct machine *machine)
{
    machine->agent.is_old = false;
    machine_restart_agent(world, machine);
}

void machine_retire(struct world *world, struct machine *machine)
{
    machine_power_off(world, machine);
    timers_cancel(&world->events, &machine->boot);
}

void machine_set_clock(struct world *world, struct machine *machine, int64_t ahead_ms)
{
    if (ahead_ms == machine->clock_ahead_ms)
        return;
    world_trace(world, "%s: its clock is set %s", machine->title, ahead_ms ? "wrong" : "right");
    machine->clock_ahead_ms = ahead_ms;
}

void machine_install(struct world *world, struct machine *machine, enum subject subject, int place,
                     int version)
{
    int *installed = &machine->things[subject].versions[place];
    if (*installed == version)
        return;
    world_trace(world, "%s: %s in place %d is now at %d", machine->title, subject_names[subject],
                place, version);
    machine->things[subject].has_lost |= 1U << *installed;
    *installed = version;
    machine->things[subject].installed_ms[place] = world->now_ms;
    flaws_follow(world, machine);
    prober_notice(&machine->agent.prober, subject);
}

void machine_set_weather(struct world *world, struct machine *machine, struct weather weather)
{
    for (enum path path = LINK; path < PATH_COUNT; path++)
        network_set(world, machine, path, weather);
}

bool machine_is_well(const struct machine *machine)
{
    for (enum path path = LINK; path < PATH_COUNT; path++) {
        const struct weather *weather = &machine->wiring.weather[path];
        if (weather->cut || weather->loss_percent || weather->delay_ms)
            return false;
    }
    return machine->agent.state != AGENT_OFF && machine->wiring.firewall == FIREWALL_OPEN;
}
