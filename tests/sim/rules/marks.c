/* The core looks only at the steps that are marked, and keeps counts in place of walking the rest.
 * So when it is at rest, a look at everything must change nothing, and a recount must agree. */
#include <stdlib.h>
#include <string.h>

#include "rules/rules.h"

#include "core/draft/enforce_steps.h"
#include "core/model/dirty.h"
#include "core/model/state.h"
#include "core/rollout/engine.h"
#include "core/rollout/wave.h"

/* The look itself may put right what a step is allowed to learn late, so odd seeds go without. */
#define LOOK_EVERY_MS 70

/* A step learns of these only when its turn comes. */
static bool may_be_learnt_late(enum blocker blocker)
{
    return blocker == BLOCKER_HOST_BUSY || blocker == BLOCKER_OTHERS_IN_PHASES ||
           blocker == BLOCKER_UNTRIED || blocker == BLOCKER_OTHERS_AT_WORK ||
           blocker == BLOCKER_MIN_AVAILABLE;
}

struct seen {
    const struct step *step;
    enum blocker blocker;
    enum activity activity;
    bool proposed, has_slot, paused;
};

static struct seen see(const struct step *step)
{
    return (struct seen){.step = step,
                         .blocker = step_is_waiting(step) ? step->blocker : BLOCKER_NONE,
                         .activity = step->activity,
                         .proposed = step->proposed != NULL,
                         .has_slot = step->has_slot,
                         .paused = step->paused};
}

/* Its lane may then give up a slot that it held for the step, and others go on. */
static bool has_learnt_late(struct seen before)
{
    enum blocker blocker = see(before.step).blocker;
    return blocker != before.blocker && may_be_learnt_late(blocker) &&
           before.blocker > BLOCKER_SPOKEN_FOR;
}

static void compare(struct world *world, struct seen before)
{
    struct seen after = see(before.step);
    REQUIRE(world,
            before.blocker == after.blocker && before.activity == after.activity &&
                before.proposed == after.proposed && before.has_slot == after.has_slot &&
                before.paused == after.paused,
            "rule 6: the step on %s of rollout %s was not marked: a look takes it from blocker %d "
            "and activity %d to %d and %d",
            before.step->label, rollout_id(before.step->lane->rollout), before.blocker,
            before.activity, after.blocker, after.activity);
}

static void check_steps_are_marked(struct world *world, struct core *core)
{
    struct seen *seen = NULL;
    size_t count = 0;
    INDEX_FOREACH(struct rollout, rollout, &core->rollouts.live) {
        mark_review_due(core, rollout);
        INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
            seen = xreallocarray(seen, count + lane->steps.count, sizeof(*seen));
            INDEX_FOREACH(struct step, step, &lane->steps) {
                seen[count++] = see(step);
                mark_step_dirty(core, step);
            }
        }
    }
    while (!rollouts_are_settled(core))
        rollouts_run(core);
    bool is_excused = false;
    for (size_t i = 0; i < count; i++)
        is_excused |= has_learnt_late(seen[i]);
    for (size_t i = 0; !is_excused && i < count; i++)
        compare(world, seen[i]);
    free(seen);
}

static void check_tally(struct world *world, const struct core *core, const struct rollout *rollout)
{
    struct wave_tally kept = waves_tally(rollout), recount = waves_recount(core, rollout);
    REQUIRE(world, rollout->tallied_wave != rollout->wave || !memcmp(&kept, &recount, sizeof(kept)),
            "the tally of rollout %s differs from a recount", rollout_id(rollout));
}

static void check_targets_are_marked(struct world *world, const struct core *core,
                                     const struct rollout *standing)
{
    struct change change = {.now = core->now};
    struct step_changes changes = {0};
    INDEX_FOREACH(const struct subcloud, subcloud, &core->fleet.subclouds) {
        enforce_plan_step(core, standing, subcloud->name, target_key(&subcloud->target), &change,
                          &changes);
        INDEX_FOREACH(const struct host, host, &subcloud->hosts)
            enforce_plan_step(core, standing, subcloud->name, host->name, &change, &changes);
    }
    REQUIRE(world, change.batch.count == 0, "rule 6: enforcement was not told to look at %s",
            change.batch.records[0].key);
    change_fini(&change);
}

void rules_check_marks(struct world *world)
{
    struct core *core = world->controller.core;
    /* In the grace period a host's excuse runs out by the clock, and is noticed a moment later. */
    if (core->awake.in_grace || world->run.seed % 2 != 0 || world->now_ms % LOOK_EVERY_MS != 0 ||
        !rollouts_are_settled(core))
        return;
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.live)
        check_tally(world, core, rollout);
    check_steps_are_marked(world, core);
    INDEX_FOREACH(const struct rollout, standing, &core->rollouts.standing) {
        if (!standing->stored.aborted && !core->enforcement.timer.slot &&
            !core->enforcement.writing)
            check_targets_are_marked(world, core, standing);
    }
}
