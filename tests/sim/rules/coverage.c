#include "rules/coverage.h"

#include <stdio.h>

#include "world/world.h"

static const char *const sight_names[SIGHT_COUNT] = {
    [SEEN_KEPT] = "steps kept on their agent's word",
    [SEEN_SOAK] = "soaks",
    [SEEN_FAILURE_IN_SOAK] = "failures during a soak",
    [SEEN_LATER_WAVE] = "steps of later waves",
    [SEEN_POLLED_SOAK] = "soaks of polled subclouds",
    [SEEN_HOOK] = "hooks",
    [SEEN_REBOOT] = "reboots",
    [SEEN_OWN_UNDO] = "undos by the agent itself",
    [SEEN_CONTROLLERS_UNDO] = "undos by the controller",
    [SEEN_ROLLOUT_UNDO] = "steps of `rollout undo`",
    [SEEN_UNDO_REFUSED] = "undos that were refused",
    [SEEN_COPIES_NOT_SECURED] = "fixes that could not secure their copies",
    [SEEN_LAPSE] = "trials that an outage ended",
    [SEEN_CALL_OFF] = "trials that were called off",
    [SEEN_LAST_SPARE_HOST] = "steps that took the last host which min_available spares",
    [SEEN_ENFORCED_FIX] = "enforced steps in waves",
    [SEEN_HEALING] = "enforced steps that heal",
    [SEEN_BAD_CHANGE_STOPPED] = "bad changes that were tried and stopped",
    [SEEN_GOOD_CHANGE_COMPLETE] = "good changes that ended complete",
};

void coverage_note(const struct world *world, enum sight sight)
{
    world->run.coverage->counts[sight]++;
}

bool coverage_report(const struct coverage *coverage, size_t least)
{
    bool enough = true;
    for (size_t sight = 0; sight < SIGHT_COUNT; sight++) {
        size_t count = coverage->counts[sight];
        printf("%8zu %s%s\n", count, sight_names[sight], count < least ? ": TOO FEW" : "");
        enough &= count >= least;
    }
    return enough;
}
