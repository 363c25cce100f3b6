#include "world/machine.h"

#include <stdlib.h>

#include "world/world.h"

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
    world->machines = xreallocarray(world->machines, world->machine_count, sizeof(machine));
    world->machines[machine->number] = machine;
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
        char *name = xasprintf("h%03zu", i);
        struct machine *machine = add_machine(world, site, name);
        index_add(&site->machines, machine);
        batch_put(&batch, json_pack("{ss}", "key", machine->title), HOST_KEY, site->name, name);
        free(name);
    }
    store_write(world, &batch);
    batch_fini(&batch);
    return site;
}

struct machine *machine_clone(struct world *world, struct machine *original)
{
    struct machine *clone = add_machine(world, original->site, original->name);
    clone->original = original;
    free(clone->title);
    clone->title = xasprintf("%s (clone)", original->title);
    return clone;
}

void machines_free(struct world *world)
{
    EACH_MACHINE(machine, world) {
        agent_fini(&machine->agent);
        fixer_fini(&machine->fixer);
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
    agent_start(world, machine);
    witness_fault(world, machine);
}

void machine_power_off(struct world *world, struct machine *machine)
{
    if (machine->agent.state == AGENT_OFF)
        return;
    world_trace(world, "%s: loses power", machine->title);
    agent_stop(world, machine, false);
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
    *installed = version;
    if (machine->agent.jobs[subject].watching)
        agent_tell(world, machine, (struct message){.type = MESSAGE_CHANGED, .subject = subject});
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
    return machine->agent.state != AGENT_OFF;
}
