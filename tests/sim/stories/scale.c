/* The life of a large fleet, for bench/cases/scaling.py to time. The rules are not checked, as
 * their recount at each step would cost far more than the core does. */
#include "stories/story.h"

#include "core/model/state.h"

#define PERIOD_MS (5 * SECOND_MS)
#define ROLLOUT_WAVES 4
#define DARK_ONE_IN 4

static size_t sites_with(const struct world *world, enum status status)
{
    return totals(world)->sync[status];
}

static void await_all_well(struct world *world)
{
    AWAIT(world, CONVERGE_MAX_MS,
          sites_with(world, STATUS_IN_SYNC) == world->sites.count &&
              world->controller.core->fleet.alarms.count == 0 && controller_is_saved(world));
}

static void open_fleet(struct world *world)
{
    for (size_t i = 0; i < world->run.size; i++)
        site_build(world, 1);
    story_restart_controller(world, 0);
    operator_set_group(world, DEFAULT_GROUP, (struct rhythm){.period_ms = PERIOD_MS});
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        operator_set_check(world, subject, (struct wish){.version = 1});
    story_await_answers(world);
    EACH_MACHINE(machine, world)
        machine_power_on(world, machine);
    await_all_well(world);
}

static void change_and_fix(struct world *world)
{
    operator_set_check(world, OPENSSL, (struct wish){.version = 2});
    story_await_answers(world);
    EXPECT(world, sites_with(world, STATUS_OUT_OF_SYNC) == world->sites.count);
    EXPECT(world, alarms_active(world, ALARM_OUT_OF_SYNC) == world->sites.count);

    json_t *options = json_pack("{s[s]}", "checks", subject_names[OPENSSL]);
    json_put_int(options, "max_parallel", (int64_t)world->sites.count / ROLLOUT_WAVES + 1);
    operator_start_rollout(world, options);
    await_all_well(world);
}

static void lose_some_sites(struct world *world)
{
    size_t dark = world->sites.count / DARK_ONE_IN;
    for (size_t i = 0; i < dark; i++)
        machine_power_off(world, world->machines[i * DARK_ONE_IN]);
    AWAIT(world, CONVERGE_MAX_MS, totals(world)->alarms[SEVERITY_CRITICAL] == dark);
    EACH_MACHINE(machine, world)
        machine_power_on(world, machine);
    await_all_well(world);
}

static void large_fleet(struct world *world)
{
    world->unchecked = true;
    open_fleet(world);
    change_and_fix(world);
    story_restart_controller(world, SECOND_MS);
    await_all_well(world);
    lose_some_sites(world);
}

const struct scenario scale_runs[] = {{"large-fleet", large_fleet, .size = 1500}, {0}};
