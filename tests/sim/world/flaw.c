#include "world/flaw.h"

#include "world/world.h"

enum flaw flaw_of(const struct world *world, enum subject subject, int version)
{
    int flaw = version - GOOD_VERSION_MAX;
    bool harms = !world->flaws_mended && subject != GATE && flaw > 0 && flaw < FLAW_COUNT;
    return harms ? (enum flaw)flaw : FLAW_NONE;
}

bool machine_suffers(const struct world *world, const struct machine *machine, enum flaw flaw)
{
    int64_t hidden_ms = flaw == FLAW_CLOSES_GATE_LATER ? FLAW_SHOWS_AFTER_MS : 0;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const struct thing *thing = &machine->things[subject];
        for (int place = 0; place < PLACE_COUNT; place++) {
            if (flaw_of(world, subject, thing->versions[place]) == flaw &&
                world->now_ms - thing->installed_ms[place] >= hidden_ms)
                return true;
        }
    }
    return false;
}

void flaws_follow(struct world *world, struct machine *machine)
{
    bool walled = machine_suffers(world, machine, FLAW_CUTS_LINK);
    network_set_firewall(world, machine,
                         walled                                               ? FIREWALL_SHUT
                         : machine_suffers(world, machine, FLAW_BLOCKS_DIALS) ? FIREWALL_NO_DIALS
                                                                              : FIREWALL_OPEN);
}

void flaws_mend(struct world *world)
{
    world->flaws_mended = true;
    EACH_MACHINE(machine, world)
        flaws_follow(world, machine);
}
