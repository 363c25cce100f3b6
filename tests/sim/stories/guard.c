/* Stories about rule 3: what keeps the controller from believing, or acting on, a mass failure. */
#include "stories/story.h"

#include "core/model/state.h"

#define WITH_RECOVERY ((struct rhythm){.mnfa_timeout_ms = 2 * MINUTE_MS, .on_failure = true})

/* Of the machines from `first` on. */
static void set_weather_from(struct world *world, size_t first, struct weather weather)
{
    for (size_t i = first; i < world->machine_count; i++)
        machine_set_weather(world, world->machines[i], weather);
}

static void return_in_random_order(struct world *world, size_t count)
{
    while (count > 0) {
        struct machine *host =
            world->machines[world_between(world, 0, (int64_t)world->machine_count - 1)];
        if (machine_is_well(host))
            continue;
        machine_set_weather(world, host, FAIR);
        world_run(world, world_between(world, 0, 2 * SECOND_MS));
        count--;
    }
}

static void outlast_mass_outage(struct world *world, bool with_restart)
{
    size_t silent = world->run.size;
    story_open_fleet(world, 1, 2 + silent, (struct rhythm){.networks = 2});
    for (size_t outages = 1; outages <= 2; outages++) {
        set_weather_from(world, 2, CUT);
        world_run(world, 20 * SECOND_MS);
        EXPECT(world, totals(world)->hosts[AVAILABILITY_DEGRADED] == silent);
        EXPECT(world, world->controller.core->fleet.alarms.count == 1);

        return_in_random_order(world, silent / 2);
        if (with_restart)
            story_restart_controller(world, 5 * SECOND_MS);
        return_in_random_order(world, silent - silent / 2);
        story_close(world);
        EXPECT(world, world->tally.raised[ALARM_MULTI_NODE_FAILURE] == outages);
        EXPECT(world, world->tally.failures == 0);
        AWAIT(world, 2 * MINUTE_MS, !world->controller.core->awake.in_grace);
    }
}

/* Incident 3. */
static void many_hosts_fall_silent_and_return(struct world *world)
{
    outlast_mass_outage(world, false);
}

static void the_controller_restarts_in_a_mass_outage(struct world *world)
{
    outlast_mass_outage(world, true);
}

/* Cut off that many more machines, which the seed picks. */
static void silence_at_random(struct world *world, size_t count)
{
    while (count > 0) {
        struct machine *host =
            world->machines[world_between(world, 0, (int64_t)world->machine_count - 1)];
        if (!machine_is_well(host))
            continue;
        machine_set_weather(world, host, CUT);
        count--;
    }
}

static void random_sets_of_hosts_fall_silent_and_return(struct world *world)
{
    size_t hosts = world->run.size;
    story_open_fleet(world, 1, hosts, (struct rhythm){0});
    for (int rounds = 0; rounds < 50; rounds++) {
        size_t silent = (size_t)world_between(world, 2, (int64_t)hosts - 1);
        silence_at_random(world, silent);
        AWAIT(world, 10 * SECOND_MS,
              totals(world)->hosts[AVAILABILITY_DEGRADED] == silent &&
                  alarms_active(world, ALARM_MULTI_NODE_FAILURE) == 1);
        if (world_chance(world, 50)) /* Stay silent until a lone host would have failed. */
            world_run(world, 15 * SECOND_MS);

        set_weather_from(world, 0, FAIR);
        AWAIT(world, MINUTE_MS,
              totals(world)->hosts[AVAILABILITY_AVAILABLE] == hosts &&
                  alarms_raised(world) == alarms_cleared(world));
    }
    EXPECT(world, world->tally.raised[ALARM_HOST_FAILED] == 0);
}

static void a_hold_runs_out(struct world *world)
{
    story_open_fleet(world, 1, 4, WITH_RECOVERY);
    set_weather_from(world, 1, CUT);
    world_run(world, 30 * SECOND_MS);
    machine_set_weather(world, world->machines[1], FAIR);
    THROUGHOUT(world, 90 * SECOND_MS, world->tally.failures + world->tally.recoveries == 0);
    EXPECT(world, alarms_raised(world) == 1 && alarms_active(world, ALARM_MULTI_NODE_FAILURE) == 1);

    AWAIT(world, 20 * SECOND_MS, world->tally.recoveries == 2);
    EXPECT(world, alarms_active(world, ALARM_HOST_FAILED) == 2);
    EXPECT(world, alarms_active(world, ALARM_MULTI_NODE_FAILURE) == 0);
    story_close(world);
}

/* One host is already failed and one check out of sync, so that there are alarms to lose. */
static void the_observer_is_at_fault(struct world *world)
{
    static const int64_t absences_ms[] = {900, 4 * SECOND_MS, 30 * SECOND_MS, 10 * MINUTE_MS};
    story_open_fleet(world, 2, 3, (struct rhythm){.networks = 2});
    story_add_check(world, MOTD, (struct wish){.version = 1, .degrade = true});
    machine_power_off(world, world->machines[0]);
    machine_install(world, world->machines[1], MOTD, 0, 2);
    world_run(world, 20 * SECOND_MS);
    size_t raised = alarms_raised(world), cleared = alarms_cleared(world);

    for (size_t i = 0; i < ARRAY_LEN(absences_ms); i++) {
        controller_stall(world, absences_ms[i]);
        world_run(world, absences_ms[i] + 3 * MINUTE_MS);
        story_restart_controller(world, absences_ms[i]);
        world_run(world, 3 * MINUTE_MS);
    }
    EXPECT(world, alarms_raised(world) == raised && alarms_cleared(world) == cleared);

    /* One that dies meanwhile is still found. */
    controller_stall(world, 30 * SECOND_MS);
    machine_power_off(world, world->machines[5]);
    AWAIT(world, 90 * SECOND_MS, availability(world->machines[5]) == AVAILABILITY_FAILED);
    story_close(world);
}

/* The seed picks whether the controller stalls, is stopped or is killed, and for how long. A second
 * site is offline already, so that there is an alarm to lose. */
static void a_host_dies_while_the_controller_is_away(struct world *world)
{
    int64_t away_ms = world->run.seed % 2 ? 30 * SECOND_MS : 10 * MINUTE_MS;
    site_build(world, 3);
    site_build(world, 1);
    story_open(world, (struct rhythm){0});
    struct machine *doomed = world->machines[0];
    machine_power_off(world, world->machines[3]);
    AWAIT(world, MINUTE_MS,
          alarms_active(world, ALARM_SUBCLOUD_OFFLINE) == 1 && controller_is_saved(world));
    struct tally before = world->tally;

    if (world->run.seed % 3 == 0)
        controller_stall(world, away_ms);
    else if (world->run.seed % 3 == 1)
        controller_stop(world);
    else
        controller_kill(world);
    machine_power_off(world, doomed);
    world_run(world, away_ms);
    controller_start(world);

    AWAIT(world, 3 * MINUTE_MS,
          controller_is_serving(world) && alarms_active(world, ALARM_HOST_FAILED) == 1);
    EXPECT(world, availability(doomed) == AVAILABILITY_FAILED);
    EXPECT(world, totals(world)->hosts[AVAILABILITY_AVAILABLE] == 2);
    EXPECT(world, world->controller.core->fleet.alarms.count == 2);
    for (enum alarm_code code = 0; code < ALARM_CODE_COUNT; code++) {
        if (code == ALARM_HOST_FAILED || code == ALARM_HEARTBEAT_MISSING) /* The dead host's. */
            EXPECT(world, world->tally.raised[code] - before.raised[code] <= 1);
        else
            EXPECT(world, world->tally.raised[code] == before.raised[code] &&
                              world->tally.cleared[code] == before.cleared[code]);
    }
    story_close(world);
}

/* Each is too short to earn a grace, yet longer than it takes to degrade a host. */
static void the_controller_stutters(struct world *world)
{
    story_open_fleet(world, 1, 3, (struct rhythm){.period_ms = 100, .networks = 1});
    for (int stalls = 0; stalls < 30; stalls++) {
        controller_stall(world, 950);
        world_run(world, 1200);
    }
    EXPECT(world, alarms_raised(world) == 0 && !world->controller.core->awake.in_grace);
}

/* Odd seeds stall too briefly to cost a link, and even ones long enough for a grace each time. */
static void a_host_dies_between_stalls(struct world *world)
{
    bool brief = world->run.seed % 2;
    int64_t stall_ms = brief ? 2200 : 12 * SECOND_MS, attended_ms = 0;
    struct polled_site *site = polled_build(world);
    story_open_fleet(world, 1, 3, (struct rhythm){0});
    machine_power_off(world, world->machines[0]);
    polled_set_down(world, site, true);
    while (alarms_active(world, ALARM_SUBCLOUD_OFFLINE) == 0) {
        controller_stall(world, stall_ms);
        world_run(world, stall_ms + 8 * SECOND_MS);
        attended_ms += 8 * SECOND_MS;
        if (attended_ms >= (brief ? 16 : 56) * SECOND_MS)
            EXPECT(world, availability(world->machines[0]) == AVAILABILITY_FAILED);
        EXPECT(world, attended_ms < 3 * MINUTE_MS);
    }
    EXPECT(world, attended_ms >= MINUTE_MS / 2 && world->tally.failures <= 1);
    story_close(world);
}

/* The second start is brief by the clock, but the agents have been redialling slowly for long. */
static void the_controller_crashes_again_after_a_long_absence(struct world *world)
{
    story_open_fleet(world, 2, 3, (struct rhythm){0});
    story_restart_controller(world, 10 * MINUTE_MS);
    world_run(world, SECOND_MS);
    story_restart_controller(world, SECOND_MS);
    story_close(world);
    EXPECT(world, alarms_raised(world) == 0);
}

static void the_controller_is_cut_off(struct world *world)
{
    size_t sites = world->run.size;
    story_open_fleet(world, sites, 2, WITH_RECOVERY);
    set_weather_from(world, 0, CUT);
    world_run(world, 2 * MINUTE_MS);
    story_restart_controller(world, SECOND_MS);
    world_run(world, 5 * MINUTE_MS);
    EXPECT(world, alarms_active(world, ALARM_CONTROLLER_ISOLATED) == 1);
    EXPECT(world, alarms_raised(world) == 1);
    story_close(world);
    EXPECT(world, world->tally.raised[ALARM_SUBCLOUD_OFFLINE] == 0);
    EXPECT(world, world->tally.failures + world->tally.recoveries == 0);
}

/* The first site stays in touch, and one of its hosts really dies. */
static void the_isolation_guard_expires(struct world *world)
{
    size_t sites = world->run.size;
    story_open_fleet(world, sites, 2, WITH_RECOVERY);
    set_weather_from(world, 1, CUT);
    THROUGHOUT(world, 15 * MINUTE_MS, world->tally.recoveries == 0);
    EXPECT(world, alarms_active(world, ALARM_SUBCLOUD_OFFLINE) == 0);

    AWAIT(world, 20 * SECOND_MS, world->tally.recoveries == 1);
    THROUGHOUT(world, MINUTE_MS, alarms_active(world, ALARM_SUBCLOUD_OFFLINE) == sites - 1);
    EXPECT(world, alarms_active(world, ALARM_CONTROLLER_ISOLATED) == 0);
    story_close(world);
}

static void recovery_waits_for_lock_and_grace(struct world *world)
{
    story_open_fleet(world, 1, 2, WITH_RECOVERY);
    struct machine *host = world->machines[0];
    operator_lock(world, host, true);
    machine_power_off(world, host);
    THROUGHOUT(world, MINUTE_MS, world->tally.recoveries == 0);

    story_restart_controller(world, SECOND_MS);
    operator_lock(world, host, false);
    THROUGHOUT(world, 14 * SECOND_MS, world->tally.recoveries == 0);
    AWAIT(world, 2 * MINUTE_MS, world->tally.recoveries == 1);

    /* Once for each failure, whatever the controller does. */
    story_restart_controller(world, SECOND_MS);
    THROUGHOUT(world, 40 * MINUTE_MS, world->tally.recoveries == 1);
}

static void recovery_waits_for_the_store(struct world *world)
{
    story_open_fleet(world, 1, 3, WITH_RECOVERY);
    world->store.fail_percent = 100;
    machine_power_off(world, world->machines[0]);
    THROUGHOUT(world, MINUTE_MS, world->tally.recoveries == 0);

    /* A host that returns meanwhile is left alone, and owes no half hour for it. */
    machine_power_on(world, world->machines[0]);
    AWAIT(world, 2 * MINUTE_MS, availability(world->machines[0]) == AVAILABILITY_AVAILABLE);
    world->store.fail_percent = 0;
    THROUGHOUT(world, MINUTE_MS, world->tally.recoveries == 0);
    machine_power_off(world, world->machines[0]);
    AWAIT(world, MINUTE_MS, world->tally.recoveries == 1);
}

static void recovery_is_paced(struct world *world)
{
    story_open_fleet(world, 12, 2, WITH_RECOVERY);
    for (size_t site = 0; site < 12; site++)
        machine_power_off(world, world->machines[2 * site]);
    world_run(world, MINUTE_MS);
    EXPECT(world, world->tally.recoveries == RECOVERIES_PER_MINUTE_MAX);
    AWAIT(world, 2 * MINUTE_MS, world->tally.recoveries == 12);

    /* One that fails again soon is left alone for half an hour. */
    story_close(world);
    machine_power_off(world, world->machines[0]);
    THROUGHOUT(world, 25 * MINUTE_MS, world->tally.recoveries == 12);
    AWAIT(world, 5 * MINUTE_MS, world->tally.recoveries == 13);
}

const struct scenario guard_stories[] = {
    {"incident-3", many_hosts_fall_silent_and_return, .size = 20, .seeds = 3},
    {"outage-restart", the_controller_restarts_in_a_mass_outage, .size = 20, .seeds = 3},
    {"random-sets", random_sets_of_hosts_fall_silent_and_return, .size = 20},
    {"mnfa-timeout", a_hold_runs_out, .seeds = 3},
    {"observer", .play = the_observer_is_at_fault},
    {"absent-controller", a_host_dies_while_the_controller_is_away, .seeds = 6},
    {"stutter", .play = the_controller_stutters},
    {"stalls-hide-nothing", a_host_dies_between_stalls, .seeds = 6},
    {"crash-twice", the_controller_crashes_again_after_a_long_absence, .seeds = 3},
    {"isolation", the_controller_is_cut_off, .size = 15, .seeds = 3},
    {"isolation-expiry", the_isolation_guard_expires, .size = 15},
    {"recovery-waits", .play = recovery_waits_for_lock_and_grace},
    {"recovery-store", .play = recovery_waits_for_the_store},
    {"recovery-pace", .play = recovery_is_paced},
    {0},
};
