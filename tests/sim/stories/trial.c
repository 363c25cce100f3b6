/* Rule 5: a host that has been touched keeps its slot until it passes or fails. */
#include "stories/story.h"

#define SITES 4

static const char *const careful = "{\"checks\": [\"motd\", \"firmware\"], \"gates\": [\"kube\"], "
                                   "\"canary\": 1, \"max_parallel\": 4}";

/* Every host is behind in two checks, and in sync with a third that serves as the gate. */
static struct machine *open_behind(struct world *world, size_t hosts, bool phased)
{
    story_open_fleet(world, SITES, hosts, (struct rhythm){0});
    story_add_check(world, KUBE, (struct wish){.version = 1});
    operator_set_check(world, MOTD, (struct wish){.version = 2, .phased = phased});
    operator_set_check(world, FIRMWARE, (struct wish){.version = 2});
    story_await_answers(world);
    EACH_MACHINE(host, world)
        host->fixer.takes_ms = SECOND_MS;
    return world->machines[0];
}

static void start(struct world *world, const char *options)
{
    operator_start_rollout(world, json_loads(options, 0, NULL));
    story_await_answers(world);
    EXPECT(world, world->operator_state.refused == 0);
}

static void every_fix(struct world *world, enum side_effect effect, enum subject victim)
{
    EACH_MACHINE(host, world) {
        host->fixer.side_effect = effect;
        host->fixer.victim = victim;
    }
}

static void expect_one_failure(struct world *world, size_t fixes)
{
    AWAIT(world, 3 * MINUTE_MS, latest_is(world, ROLLOUT_PAUSED));
    THROUGHOUT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1 && fixes_started(world) == fixes);
    story_close(world);
}

/* The seed may restart the controller while the step waits. */
static void a_fix_blinds_the_next_check(struct world *world)
{
    open_behind(world, 1, false);
    every_fix(world, BREAKS_VICTIMS_PROBE, FIRMWARE);
    start(world, careful);
    world_run(world, world_between(world, 0, 5 * SECOND_MS));
    if (world->run.seed > 1 && fixes_started(world) > 0)
        story_restart_controller(world, SECOND_MS);
    expect_one_failure(world, 1);
}

/* The seed picks the fleet, and what keeps the canary from passing when it is retried. */
static void a_failed_canary_is_retried(struct world *world)
{
    struct machine *host = open_behind(world, 1 + world->run.seed % 2, false);
    every_fix(world, BREAKS_VICTIMS_PROBE, FIRMWARE);
    start(world, careful);
    AWAIT(world, 3 * MINUTE_MS, latest_is(world, ROLLOUT_PAUSED));
    if (world->run.seed % 3 == 1)
        machine_power_off(world, host);
    if (world->run.seed % 3 == 2)
        operator_lock(world, host, true);
    operator_steer_rollout(world, latest(world), "retry");
    THROUGHOUT(world, 5 * MINUTE_MS, fixes_started(world) == 1);
    EXPECT(world, latest_is(world, host->declared.locked ? ROLLOUT_RUNNING : ROLLOUT_PAUSED));
    story_close(world);
}

static void a_fix_undoes_the_one_before(struct world *world)
{
    open_behind(world, 1, false);
    every_fix(world, SPOILS_VICTIM, MOTD);
    start(world, careful);
    expect_one_failure(world, 2);
}

static void await_second_check(struct world *world, struct machine *host)
{
    host->things[FIRMWARE].takes_ms = 2 * SECOND_MS;
    start(world, careful);
    AWAIT(world, MINUTE_MS, host->fixer.ended_ms);
    world_run(world, SECOND_MS);
}

static void a_host_vanishes_between_two_checks(struct world *world)
{
    struct machine *host = open_behind(world, 1, false);
    await_second_check(world, host);
    machine_power_off(world, host);
    expect_one_failure(world, 1);
}

static void a_host_returns_between_two_checks(struct world *world)
{
    struct machine *host = open_behind(world, 1, false);
    await_second_check(world, host);
    machine_power_off(world, host);
    THROUGHOUT(world, 20 * SECOND_MS, fixes_started(world) == 1);
    machine_power_on(world, host);
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    story_close(world);
}

/* The pause outlasts every deadline, and fails nothing. */
static void a_pause_falls_between_two_checks(struct world *world)
{
    struct machine *host = open_behind(world, 1, false);
    await_second_check(world, host);
    operator_steer_rollout(world, latest(world), "pause");
    THROUGHOUT(world, 5 * MINUTE_MS, fixes_started(world) == 1 && steps(world, STEP_RUNNING) == 1);
    operator_steer_rollout(world, latest(world), "resume");
    AWAIT(world, MINUTE_MS, fixes_started(world) == 2);
    EXPECT(world, host->fixer.starts == 2);
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    story_close(world);
}

static void a_pause_holds_up_no_renewal_elsewhere(struct world *world)
{
    struct machine *host = open_behind(world, 1, false);
    operator_set_group(world, DEFAULT_GROUP, (struct rhythm){.max_parallel = 1});
    await_second_check(world, host);
    operator_steer_rollout(world, latest(world), "pause");
    operator_issue_certificates(world);
    AWAIT(world, MINUTE_MS, subclouds_with(world, CERTIFICATE, STATUS_IN_SYNC) == SITES - 1);
    story_close(world);
}

/* The first check is slower to audit than the second may be to fix. */
static void a_slow_check_is_confirmed_again(struct world *world)
{
    open_behind(world, 1, false)->things[MOTD].takes_ms = 2 * FIX_TIMEOUT_MS;
    operator_set_check(world, MOTD, (struct wish){.version = 2, .timeout_ms = 3 * FIX_TIMEOUT_MS});
    start(world, "{\"checks\": [\"motd\", \"firmware\"]}");
    AWAIT(world, 10 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    story_close(world);
}

/* It passes its gate after the first phase, and is gone by the time of the second. */
static void a_host_vanishes_between_two_phases(struct world *world)
{
    struct machine *host = open_behind(world, 2, true);
    start(world, careful);
    AWAIT(world, MINUTE_MS, world->machines[1]->fixer.running);
    machine_power_off(world, host);
    expect_one_failure(world, 2);
}

static void phases_go_site_by_site(struct world *world)
{
    open_behind(world, 2, true);
    start(world, careful);
    while (world_chance(world, 60)) {
        world_run(world, world_between(world, 0, 6 * SECOND_MS));
        story_restart_controller(world, SECOND_MS);
    }
    AWAIT(world, 3 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EACH_MACHINE(host, world)
        EXPECT(world, host->fixer.starts == 3);
    story_close(world);
}

static void a_polled_canary_fails(struct world *world)
{
    for (size_t i = 0; i < SITES; i++)
        polled_build(world)->manner = FIX_CHANGES_NOTHING;
    story_open(world, (struct rhythm){0});
    operator_set_release(world, 2);
    start(world,
          "{\"checks\": [\"release\"], \"canary\": 1, \"max_parallel\": 4, \"max_failures\": 4}");
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_PAUSED));
    world_run(world, MINUTE_MS);
    INDEX_FOREACH(const struct polled_site, site, &world->polled)
        EXPECT(world, site->starts == (site == index_at(&world->polled, 0)));
    story_close(world);
}

const struct scenario trial_stories[] = {
    {"blinded-check", a_fix_blinds_the_next_check, .seeds = 10},
    {"retried-canary", a_failed_canary_is_retried, .seeds = 6},
    {"undone-check", a_fix_undoes_the_one_before, .seeds = 1},
    {"lost-between-checks", a_host_vanishes_between_two_checks, .seeds = 1},
    {"back-between-checks", a_host_returns_between_two_checks, .seeds = 1},
    {"paused-between-checks", a_pause_falls_between_two_checks, .seeds = 1},
    {"paused-and-renewing", a_pause_holds_up_no_renewal_elsewhere, .seeds = 1},
    {"slow-check", a_slow_check_is_confirmed_again, .seeds = 1},
    {"lost-between-phases", a_host_vanishes_between_two_phases, .seeds = 1},
    {"phases", phases_go_site_by_site, .seeds = 30},
    {"polled-canary", a_polled_canary_fails, .seeds = 1},
    {0},
};
