/* Rule 6: cost follows change. These stories count how often the core looks at a step, a lane or an
 * enforced target. Their fleets are large enough that a look at all of those for each event would
 * be many times over the bound. As in scale.c, only the outcomes are checked. */
#include "stories/careful.h"

#include "core/model/state.h"

/* A step is looked at for each of its audits, commits and answers, and no more. */
#define LOOKS_PER_FIX_MAX 30
#define PAUSED_ROLLOUTS 20

static uint64_t looks(const struct world *world)
{
    const struct core *core = world->controller.core;
    return core->rollouts.looks + core->enforcement.looks;
}

static void expect_looks(struct world *world, uint64_t since, size_t fixes)
{
    uint64_t taken = looks(world) - since;
    world_trace(world, "%" PRIu64 " looks for %zu fixes", taken, fixes);
    REQUIRE(world, taken <= LOOKS_PER_FIX_MAX * fixes, "rule 6: %zu fixes took %" PRIu64 " looks",
            fixes, taken);
}

/* Some agents are too old to audit by themselves, and each of their answers is worth a look. */
static void declare(struct world *world, enum subject subject, struct wish wish)
{
    wish.interval_ms = DAY_MS;
    operator_set_check(world, subject, wish);
    story_await_answers(world);
}

static void open_fleet(struct world *world, size_t sites, size_t hosts, struct rhythm rhythm)
{
    world->unchecked = true;
    for (size_t i = 0; i < sites; i++)
        site_build(world, hosts);
    story_restart_controller(world, 0);
    rhythm.period_ms = 5 * SECOND_MS;
    operator_set_group(world, DEFAULT_GROUP, rhythm);
    declare(world, MOTD, (struct wish){.version = 1});
    declare(world, OPENSSL, (struct wish){.version = 1});
    EACH_MACHINE(host, world) {
        host->fixer.takes_ms = 100;
        machine_power_on(world, host);
    }
    AWAIT(world, CONVERGE_MAX_MS,
          totals(world)->sync[STATUS_IN_SYNC] == sites && !world->controller.core->awake.in_grace);
}

/* `options` is as for careful_json(). Each host has `fixes` to run. */
static void roll_out(struct world *world, struct wish wish, const char *options, size_t fixes)
{
    declare(world, MOTD, wish);
    uint64_t since = looks(world);
    operator_start_rollout(world, careful_json(options));
    story_await_answers(world);
    AWAIT(world, HOUR_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, hosts_with(world, wish.version) == world->machine_count);
    expect_looks(world, since, fixes * world->machine_count);
}

static void many_hosts_in_one_subcloud(struct world *world)
{
    open_fleet(world, 1, world->run.size, (struct rhythm){0});
    roll_out(world, (struct wish){.version = 2}, "{'checks': ['motd']}", 1);
    roll_out(world, (struct wish){.version = 1},
             "{'checks': ['motd'], 'waves': '1,10%,50%', 'min_available': 2}", 1);
    roll_out(world, (struct wish){.version = 2, .phased = true}, "{'checks': ['motd']}", 2);
}

static void many_subclouds_in_one_group(struct world *world)
{
    open_fleet(world, world->run.size, 1, (struct rhythm){.max_parallel = 2});
    roll_out(world, (struct wish){.version = 2}, "{'checks': ['motd'], 'max_parallel': 5}", 1);
    roll_out(world, (struct wish){.version = 1},
             "{'checks': ['motd'], 'max_parallel': 1, 'waves': '1,10%,50%'}", 1);
}

static void other_rollouts_are_not_woken(struct world *world)
{
    open_fleet(world, world->run.size, 1, (struct rhythm){0});
    EACH_MACHINE(host, world)
        host->fixer.takes_ms = 2 * SECOND_MS;
    for (size_t i = 0; i < PAUSED_ROLLOUTS; i++) {
        operator_start_rollout(world, careful_json("{'checks': ['openssl'], 'force': true}"));
        story_await_answers(world);
        careful_steer(world, "pause");
    }
    world_run(world, MINUTE_MS);
    EXPECT(world, world->controller.core->rollouts.live.count == PAUSED_ROLLOUTS);

    uint64_t since = looks(world);
    world_run(world, 5 * MINUTE_MS);
    EXPECT(world, looks(world) == since);
    roll_out(world, (struct wish){.version = 2}, "{'checks': ['motd'], 'max_parallel': 10}", 1);
}

static void one_drift_is_one_look(struct world *world)
{
    open_fleet(world, 1, world->run.size, (struct rhythm){0});
    operator_set_policy(world, POLICY, careful_json("{'hosts_at_once': 10}"));
    declare(world, MOTD, (struct wish){.version = 1, .enforced = true});
    declare(world, OPENSSL, (struct wish){.version = 1, .enforced = true});
    world_run(world, MINUTE_MS);

    uint64_t since = looks(world);
    machine_install(world, world->machines[0], MOTD, 0, SPOILT_VERSION);
    AWAIT(world, 5 * MINUTE_MS, hosts_with(world, 1) == world->machine_count);
    world_run(world, 5 * MINUTE_MS);
    expect_looks(world, since, 1);
}

static void an_ended_rollout_costs_nothing(struct world *world)
{
    open_fleet(world, 10, 1, (struct rhythm){0});
    operator_start_rollout(world, careful_json("{'checks': ['openssl'], 'min_available': 1}"));
    story_await_answers(world);
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE) && !latest(world)->is_live);
    uint64_t advances = world->controller.core->rollouts.advances;
    declare(world, MOTD, (struct wish){.version = 2});
    THROUGHOUT(world, MINUTE_MS, world->controller.core->rollouts.advances == advances);
}

const struct scenario work_stories[] = {
    {"ended-rollout", .play = an_ended_rollout_costs_nothing},
    {"large-subcloud", many_hosts_in_one_subcloud, .size = 100},
    {"large-group", many_subclouds_in_one_group, .size = 100},
    {"many-rollouts", other_rollouts_are_not_woken, .size = 30},
    {"lone-drift", one_drift_is_one_look, .size = 100},
    {0},
};
