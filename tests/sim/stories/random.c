/* Runs in which the seed picks the fleet and the faults. */
#include "stories/faults.h"

static void open_any_fleet(struct world *world, int64_t hosts)
{
    int64_t largest_site = world_chance(world, 40) ? 3 : hosts;
    while (hosts > 0) {
        int64_t count = world_between(world, 1, min_ms(largest_site, hosts));
        site_build(world, (size_t)count);
        hosts -= count;
    }
    story_open(world, any_rhythm(world));
}

/* Most are small, which finds as much in far less time. */
static void episode(struct world *world)
{
    int64_t most = (int64_t)world->run.size;
    if (!world_chance(world, 1))
        most = min_ms(most, world_chance(world, 5) ? 40 : 6);
    open_any_fleet(world, world_between(world, (most + 2) / 3, most));
    strike_often(world, FAULTS_OF_HEARTBEATS, world_between(world, 3, 16), 40 * SECOND_MS);
    story_close(world);
}

/* Some also have polled subclouds, and some certificates that keep falling due. */
static void open_mixed_fleet(struct world *world, int64_t least_hosts)
{
    for (int64_t count = world_between(world, -2, 2); count > 0; count--)
        polled_build(world);
    open_any_fleet(world, world_between(world, least_hosts, (int64_t)world->run.size));
    if (world_chance(world, 60))
        operator_set_policy(world, POLICY, any_policy(world));
    if (world_chance(world, 40))
        operator_issue_certificates(world);
    if (world->polled.count > 0 && world_chance(world, 70))
        operator_issue_intermediates(world);
}

static void chaos(struct world *world)
{
    open_mixed_fleet(world, 1);
    strike_often(world, FAULTS_OF_SPECS, 150, 20 * SECOND_MS);
    story_close(world);
}

/* The same, on a fleet that has much to fix. */
static void rollout_chaos(struct world *world)
{
    open_mixed_fleet(world, 2);
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        operator_set_check(world, subject,
                           (struct wish){.version = 3,
                                         .phased = world_chance(world, 25),
                                         .undoable = world_chance(world, 85)});
        change_fixer(world);
    }
    for (int i = 0; i < 3; i++)
        start_any_rollout(world);
    strike_often(world, FAULTS_OF_SPECS, 60, 10 * SECOND_MS);
    story_close(world);
}

const struct scenario episode_runs[] = {{"episode", episode, .size = 200, .seeds = 1000}, {0}};
const struct scenario chaos_runs[] = {
    {"all-faults", chaos, .size = 12, .seeds = 100},
    {"rollout-faults", rollout_chaos, .size = 10, .seeds = 100},
    {0},
};
