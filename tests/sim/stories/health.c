/* Stories about rule 3: single hosts and sites. */
#include "stories/story.h"

#define TWO_NETWORKS ((struct rhythm){.networks = 2})

static struct machine *open_site_of_three(struct world *world, struct rhythm rhythm)
{
    story_open_fleet(world, 1, 3, rhythm);
    return world->machines[0];
}

static void a_host_dies_and_reboots(struct world *world)
{
    struct machine *host = open_site_of_three(world, (struct rhythm){.period_ms = 100});
    machine_power_off(world, host);
    THROUGHOUT(world, 400, availability(host) == AVAILABILITY_AVAILABLE);
    AWAIT(world, 300, availability(host) == AVAILABILITY_DEGRADED);
    AWAIT(world, 400, availability(host) == AVAILABILITY_FAILED);
    EXPECT(world, alarms_active(world, ALARM_HOST_FAILED) == 1);

    /* The boot id is stored, so the reboot is noticed across a restart. */
    world_run(world, SECOND_MS);
    story_restart_controller(world, SECOND_MS);
    story_close(world);
    EXPECT(world, world->tally.reboots == 1);
    machine_restart_agent(world, host);
    world_run(world, MINUTE_MS);
    EXPECT(world, world->tally.reboots == 1);
}

static void one_network_flaps(struct world *world)
{
    struct machine *host = open_site_of_three(world, TWO_NETWORKS);
    for (int flaps = 0; flaps < 30; flaps++) {
        network_set(world, host, CLUSTER, CUT);
        world_run(world, 8 * SECOND_MS);
        network_set(world, host, CLUSTER, FAIR);
        THROUGHOUT(world, 2 * SECOND_MS, availability(host) == AVAILABILITY_DEGRADED);
    }
    story_close(world);
    EXPECT(world, alarms_raised(world) == 1 && world->tally.raised[ALARM_HEARTBEAT_MISSING] == 1);
}

static void the_link_flaps(struct world *world)
{
    struct machine *host = open_site_of_three(world, (struct rhythm){0});
    for (int flaps = 0; flaps < 30; flaps++) {
        network_set(world, host, LINK, CUT);
        world_run(world, 7 * SECOND_MS);
        network_set(world, host, LINK, FAIR);
        world_run(world, 1500);
    }
    story_close(world);
    EXPECT(world, alarms_raised(world) == 1);
}

static void two_pulses_in_three_are_lost(struct world *world)
{
    struct machine *host = open_site_of_three(world, TWO_NETWORKS);
    for (int rounds = 0; rounds < 100; rounds++) {
        network_set(world, host, MGMT, CUT);
        world_run(world, 2 * SECOND_MS);
        network_set(world, host, MGMT, FAIR);
        world_run(world, SECOND_MS);
        EXPECT(world, rounds < 6 || availability(host) == AVAILABILITY_DEGRADED);
    }
    story_close(world);
    EXPECT(world, alarms_raised(world) == 1);
}

static void a_link_is_left_half_open(struct world *world)
{
    struct machine *host = open_site_of_three(world, TWO_NETWORKS);
    story_add_check(world, MOTD, (struct wish){.version = 1});
    network_sever(world, host);
    machine_install(world, host, MOTD, 0, 2);
    AWAIT(world, 15 * SECOND_MS, subclouds_with(world, MOTD, STATUS_OUT_OF_SYNC) == 1);
    story_close(world);
    EXPECT(world, world->tally.failures == 0);
}

static void a_whole_site_falls_silent(struct world *world)
{
    story_open_fleet(world, 1, 8, TWO_NETWORKS);
    EACH_MACHINE(machine, world)
        machine_set_weather(world, machine, CUT);
    world_run(world, 4 * MINUTE_MS);
    EXPECT(world, totals(world)->online == 0 && totals(world)->hosts[AVAILABILITY_OFFLINE] == 8);
    story_close(world);
    EXPECT(world, alarms_raised(world) == 1 && world->tally.raised[ALARM_SUBCLOUD_OFFLINE] == 1);
    EXPECT(world, world->tally.failures == 0);
}

/* The seed picks how long the site was away, and with that how long its hosts get to redial. */
static void one_host_stays_away(struct world *world)
{
    struct machine *host = open_site_of_three(world, (struct rhythm){.on_failure = true});
    EACH_MACHINE(machine, world)
        machine_set_weather(world, machine, CUT);
    world_run(world, world_between(world, 15 * SECOND_MS, 4 * MINUTE_MS));
    machine_power_off(world, host);
    EACH_MACHINE(machine, world)
        machine_set_weather(world, machine, FAIR);
    AWAIT(world, MINUTE_MS, totals(world)->hosts[AVAILABILITY_AVAILABLE] > 0);
    EXPECT(world, alarms_active(world, ALARM_SUBCLOUD_OFFLINE) == 0);

    AWAIT(world, 2 * MINUTE_MS, alarms_active(world, ALARM_HOST_FAILED) == 1);
    EXPECT(world, availability(host) == AVAILABILITY_FAILED && alarms_raised(world) == 2);

    /* It may only be slow to boot. */
    THROUGHOUT(world, 4 * MINUTE_MS, world->tally.recoveries == 0);
    AWAIT(world, 2 * MINUTE_MS, world->tally.recoveries == 1);
    story_close(world);
}

static void the_only_host_to_return_stutters(struct world *world)
{
    struct machine *host = open_site_of_three(world, (struct rhythm){0});
    EACH_MACHINE(machine, world)
        machine_power_off(world, machine);
    world_run(world, 3 * MINUTE_MS);
    machine_power_on(world, host);
    for (int gaps = 0; gaps < 10; gaps++) {
        world_run(world, MINUTE_MS);
        network_set(world, host, LINK, CUT);
        world_run(world, 4200);
        network_set(world, host, LINK, FAIR);
    }
    EXPECT(world, alarms_active(world, ALARM_HOST_FAILED) == 2);
    EXPECT(world, world->tally.raised[ALARM_SUBCLOUD_OFFLINE] == 1);
    story_close(world);
}

static void the_period_changes(struct world *world)
{
    static const int64_t periods_ms[] = {100, MINUTE_MS, 100, 5 * SECOND_MS, SECOND_MS};
    struct machine *host = open_site_of_three(world, (struct rhythm){0});
    for (size_t i = 0; i < ARRAY_LEN(periods_ms); i++) {
        operator_set_group(world, DEFAULT_GROUP,
                           (struct rhythm){.period_ms = periods_ms[i], .networks = i % 3});
        world_run(world, 25 * periods_ms[i]);
        EXPECT(world, host->agent.keepalive.period_ms == periods_ms[i] && host->agent.dials == 1);
    }
    EXPECT(world, alarms_raised(world) == 0);
    machine_power_off(world, host);
    AWAIT(world, 11 * SECOND_MS, availability(host) == AVAILABILITY_FAILED);
}

static void a_host_is_cloned(struct world *world)
{
    struct machine *host = open_site_of_three(world, (struct rhythm){0});
    machine_power_on(world, machine_clone(world, host));
    AWAIT(world, 5 * SECOND_MS, alarms_active(world, ALARM_DUPLICATE_IDENTITY) == 1);
    uint64_t connection = host->witness.connection;
    THROUGHOUT(world, 10 * MINUTE_MS, host->witness.connection == connection);
    story_restart_controller(world, SECOND_MS);
    THROUGHOUT(world, 10 * MINUTE_MS, alarms_active(world, ALARM_DUPLICATE_IDENTITY) == 1);
    story_close(world);
    EXPECT(world, world->tally.raised[ALARM_DUPLICATE_IDENTITY] == 1);
}

/* The alarm outlasts the 90s after which a contest is forgotten, and ends with the contest. */
static void a_clone_outlives_its_original(struct world *world)
{
    story_open_fleet(world, 1, 1, (struct rhythm){0});
    struct machine *host = world->machines[0];
    machine_power_on(world, machine_clone(world, host));
    AWAIT(world, 5 * SECOND_MS, alarms_active(world, ALARM_DUPLICATE_IDENTITY) == 1);
    THROUGHOUT(world, 2 * MINUTE_MS, alarms_raised(world) == 1 && alarms_cleared(world) == 0);
    machine_power_off(world, host);
    AWAIT(world, 4 * MINUTE_MS, alarms_cleared(world) == alarms_raised(world));
}

static void a_clock_is_wrong(struct world *world)
{
    struct machine *host = open_site_of_three(world, (struct rhythm){0});
    story_add_check(world, MOTD, (struct wish){.version = 1});
    machine_set_clock(world, world->machines[1], 20 * SECOND_MS);
    machine_set_clock(world, host, -DAY_MS);
    AWAIT(world, 2 * SECOND_MS, alarms_active(world, ALARM_CLOCK_SKEW) == 1);
    THROUGHOUT(world, 3 * MINUTE_MS, totals(world)->sync[STATUS_IN_SYNC] == 1);
    story_restart_controller(world, SECOND_MS);
    world_run(world, MINUTE_MS);
    EXPECT(world, alarms_active(world, ALARM_CLOCK_SKEW) == 1);

    /* The word that it is right again waits out a stall, and so looks minutes slow. */
    operator_set_group(world, DEFAULT_GROUP, (struct rhythm){.period_ms = MINUTE_MS});
    world_run(world, SECOND_MS);
    controller_stall(world, 3 * MINUTE_MS);
    machine_set_clock(world, host, 0);
    story_close(world);
    EXPECT(world, alarms_raised(world) == 1);
}

static void an_alarm_is_suppressed(struct world *world)
{
    struct machine *host = open_site_of_three(world, (struct rhythm){0});
    machine_power_off(world, host);
    AWAIT(world, 11 * SECOND_MS, totals(world)->alarms[SEVERITY_CRITICAL] == 1);
    operator_suppress(world, "host-failed", true);
    story_await_answers(world);
    story_restart_controller(world, SECOND_MS);
    THROUGHOUT(world, MINUTE_MS,
               world->tally.delivered == 0 && alarms_active(world, ALARM_HOST_FAILED) == 1);

    operator_suppress(world, "host-failed", false);
    story_await_answers(world);
    EXPECT(world, world->tally.delivered == 1 && world->tally.raised[ALARM_HOST_FAILED] == 1);
}

const struct scenario health_stories[] = {
    {"reboot", a_host_dies_and_reboots, .seeds = 3},
    {"flapping-network", one_network_flaps, .seeds = 3},
    {"flapping-link", the_link_flaps, .seeds = 3},
    {"lossy-host", two_pulses_in_three_are_lost, .seeds = 3},
    {"half-open", a_link_is_left_half_open, .seeds = 3},
    {"silent-site", a_whole_site_falls_silent, .seeds = 10},
    {"period-change", the_period_changes, .seeds = 3},
    {"straggler", one_host_stays_away, .seeds = 10},
    {"stuttering-survivor", the_only_host_to_return_stutters, .seeds = 3},
    {"clone", a_host_is_cloned, .seeds = 3},
    {"surviving-clone", a_clone_outlives_its_original, .seeds = 3},
    {"clock-skew", .play = a_clock_is_wrong},
    {"suppression", .play = an_alarm_is_suppressed},
    {0},
};
