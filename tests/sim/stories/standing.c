/* Stories about probes that agents run by themselves (rule 6), and about what rule 0 asks of them.
 */
#include <string.h>

#include "core/fleet.h"
#include "stories/story.h"

/* The link outlasts a cut of several intervals. */
#define SLOW_PULSE ((struct rhythm){.period_ms = MINUTE_MS})

static struct machine *open_with_one_host(struct world *world)
{
    story_open_fleet(world, 1, 1, SLOW_PULSE);
    world->machines[0]->agent.keeps_no_probes = false;
    return world->machines[0];
}

static bool is(const struct world *world, enum subject subject, enum status status)
{
    return subclouds_with(world, subject, status) == world->sites.count;
}

static void a_quiet_host_sends_one_note_a_round(struct world *world)
{
    open_with_one_host(world);
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        story_add_check(world, subject, (struct wish){.version = 1});
    struct tally before = world->tally;
    THROUGHOUT(world, HOUR_MS, totals(world)->sync[STATUS_IN_SYNC] == 1);

    size_t notes = world->tally.notes - before.notes;
    EXPECT(world, notes >= 60 && notes <= 67 && world->tally.results == before.results);
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        EXPECT(world, world->tally.probes[subject] == before.probes[subject]);
        EXPECT(world, world->tally.looks[subject] - before.looks[subject] >= notes);
    }
}

static void old_and_new_agents_report_the_same(struct world *world)
{
    story_open_fleet(world, 6, 1, SLOW_PULSE);
    story_add_check(world, OPENSSL, (struct wish){.version = 1});
    size_t probes = world->tally.probes[OPENSSL];
    THROUGHOUT(world, 10 * MINUTE_MS, is(world, OPENSSL, STATUS_IN_SYNC));
    probes = world->tally.probes[OPENSSL] - probes;
    EXPECT(world, probes >= 2 * 9 && probes <= 2 * 12); /* Two of the agents keep no probes. */

    for (int version = 2; version >= 1; version--) {
        EACH_MACHINE(machine, world)
            machine_install(world, machine, OPENSSL, 0, version);
        AWAIT(world, MINUTE_MS + SECOND_MS,
              is(world, OPENSSL, version == 1 ? STATUS_IN_SYNC : STATUS_OUT_OF_SYNC));
    }
}

/* The agent goes on sending notes for the other check all the while. */
static void no_note_speaks_for_a_probe_that_hangs(struct world *world)
{
    struct machine *host = open_with_one_host(world);
    story_add_check(world, OPENSSL, (struct wish){.version = 1});
    story_add_check(world, FIRMWARE, (struct wish){.version = 1});
    world_run(world, 5 * MINUTE_MS);
    size_t probes = world->tally.probes[OPENSSL];

    host->things[FIRMWARE].manner = PROBE_NEVER_ANSWERS;
    AWAIT(world, 2 * MINUTE_MS + 31 * SECOND_MS, is(world, FIRMWARE, STATUS_UNKNOWN));
    THROUGHOUT(world, 10 * MINUTE_MS,
               is(world, FIRMWARE, STATUS_UNKNOWN) && is(world, OPENSSL, STATUS_IN_SYNC));
    EXPECT(world, world->tally.probes[OPENSSL] == probes);
    EXPECT(world, alarms_active(world, ALARM_CHECK_FAILING) == 1);
    story_close(world);
}

static void a_slow_probe_answers_for_itself(struct world *world)
{
    const struct wish wish = {.version = 1, .interval_ms = 2 * SECOND_MS};
    struct machine *host = open_with_one_host(world);
    story_add_check(world, OPENSSL, wish);
    story_add_check(world, FIRMWARE, wish);
    host->things[FIRMWARE].takes_ms = 20 * SECOND_MS;
    struct tally before = world->tally;
    THROUGHOUT(world, 2 * MINUTE_MS, totals(world)->sync[STATUS_IN_SYNC] == 1);
    EXPECT(world, world->tally.looks[OPENSSL] - before.looks[OPENSSL] >= 60);
    EXPECT(world, world->tally.probes[FIRMWARE] == before.probes[FIRMWARE]);
}

static void each_interval_has_its_own_notes(struct world *world)
{
    open_with_one_host(world);
    story_add_check(world, OPENSSL, (struct wish){.version = 1});
    story_add_check(world, FIRMWARE, (struct wish){.version = 1, .interval_ms = 10 * MINUTE_MS});
    struct tally before = world->tally;
    THROUGHOUT(world, HOUR_MS, totals(world)->sync[STATUS_IN_SYNC] == 1);
    EXPECT(world, world->tally.looks[FIRMWARE] - before.looks[FIRMWARE] == 6);
}

static void facts_go_stale_without_notes(struct world *world)
{
    struct machine *host = open_with_one_host(world);
    story_add_check(world, OPENSSL, (struct wish){.version = 1});
    world_run(world, 5 * MINUTE_MS);

    timers_cancel(&world->events, &host->agent.prober.timer); /* Its rounds have stopped. */
    machine_install(world, host, OPENSSL, 0, 2);
    AWAIT(world, 2 * MINUTE_MS + SECOND_MS, is(world, OPENSSL, STATUS_OUT_OF_SYNC));
    network_set(world, host, LINK, CUT);
    AWAIT(world, 2 * MINUTE_MS + 31 * SECOND_MS, is(world, OPENSSL, STATUS_UNKNOWN));
    EXPECT(world, host->witness.reachable);
}

/* Results wait at the agent for longer than an interval, and notes pass them. */
static void notes_overtake_results_on_a_slow_line(struct world *world)
{
    struct machine *host = open_with_one_host(world);
    story_add_check(world, OPENSSL, (struct wish){.version = 1, .interval_ms = 10 * SECOND_MS});
    for (int i = 0; i < 100; i++) {
        host->agent.prober.sending_ms = world_between(world, 0, 15 * SECOND_MS);
        machine_install(world, host, OPENSSL, 0, (int)world_between(world, 1, 3));
        if (world_chance(world, 20))
            operator_audit(world, host, OPENSSL);
        world_run(world, world_between(world, SECOND_MS, 25 * SECOND_MS));
    }
    host->agent.prober.sending_ms = 0;
    machine_install(world, host, OPENSSL, 0, 1);
    story_close(world);
}

/* Each result takes longer to leave than the file stays the same. */
static void restless_facts_still_arrive(struct world *world)
{
    struct machine *host = open_with_one_host(world);
    story_add_check(world, MOTD, (struct wish){.version = 1});
    host->agent.prober.sending_ms = 5 * SECOND_MS;
    for (int second = 0; second < 10; second++) {
        machine_install(world, host, MOTD, 0, 10 + second);
        world_run(world, SECOND_MS);
    }
    EXPECT(world, is(world, MOTD, STATUS_OUT_OF_SYNC));
    machine_install(world, host, MOTD, 0, 1);
    AWAIT(world, 11 * SECOND_MS, is(world, MOTD, STATUS_IN_SYNC));
}

static void an_alarm_follows_a_new_error(struct world *world)
{
    struct machine *host = open_with_one_host(world);
    story_add_check(world, FIRMWARE, (struct wish){.version = 1});
    host->things[FIRMWARE].manner = PROBE_FAILS;
    AWAIT(world, 2 * MINUTE_MS, alarms_active(world, ALARM_CHECK_FAILING) == 1);
    const struct alarm *alarm = index_at(&core_fleet(world->controller.core)->alarms, 0);
    host->things[FIRMWARE].manner = PROBE_NEVER_ANSWERS;
    AWAIT(world, 2 * MINUTE_MS, strstr(alarm->reason, "no answer"));
}

static void watched_drift_needs_no_retries(struct world *world)
{
    const struct wish wish = {.version = 1, .interval_ms = DAY_MS};
    struct machine *host = open_with_one_host(world);
    story_add_check(world, MOTD, wish);
    story_add_check(world, FIRMWARE, wish);
    machine_install(world, host, MOTD, 0, 2);
    machine_install(world, host, FIRMWARE, 0, 2);
    operator_audit(world, host, FIRMWARE);
    AWAIT(world, SECOND_MS, alarms_active(world, ALARM_OUT_OF_SYNC) == 2);

    struct tally before = world->tally;
    world_run(world, HOUR_MS);
    EXPECT(world, world->tally.probes[MOTD] == before.probes[MOTD]);
    EXPECT(world, world->tally.probes[FIRMWARE] - before.probes[FIRMWARE] >= 20);
    machine_install(world, host, MOTD, 0, 1);
    AWAIT(world, SECOND_MS, is(world, MOTD, STATUS_IN_SYNC));
}

static void a_new_interval_reaches_the_agent(struct world *world)
{
    open_with_one_host(world);
    story_add_check(world, OPENSSL, (struct wish){.version = 1});
    operator_set_check(world, OPENSSL, (struct wish){.version = 1, .interval_ms = HOUR_MS});
    world_run(world, SECOND_MS);
    size_t looks = world->tally.looks[OPENSSL];
    THROUGHOUT(world, 50 * MINUTE_MS, is(world, OPENSSL, STATUS_IN_SYNC));
    EXPECT(world, world->tally.looks[OPENSSL] == looks);
}

static void an_unmanaged_host_runs_no_probes(struct world *world)
{
    struct machine *host = open_with_one_host(world);
    story_add_check(world, FIRMWARE, (struct wish){.version = 1});
    operator_set_site(world, host->site, "management", "unmanaged");
    world_run(world, SECOND_MS);
    size_t looks = world->tally.looks[FIRMWARE];
    world_run(world, 10 * MINUTE_MS);
    EXPECT(world, world->tally.looks[FIRMWARE] == looks);
    story_close(world);
}

const struct scenario standing_stories[] = {
    {"quiet-host", .play = a_quiet_host_sends_one_note_a_round},
    {"mixed-agents", .play = old_and_new_agents_report_the_same, .seeds = 3},
    {"hanging-probe", .play = no_note_speaks_for_a_probe_that_hangs, .seeds = 3},
    {"slow-probe", .play = a_slow_probe_answers_for_itself},
    {"two-intervals", .play = each_interval_has_its_own_notes},
    {"missing-notes", .play = facts_go_stale_without_notes, .seeds = 3},
    {"overtaken-results", .play = notes_overtake_results_on_a_slow_line, .seeds = 10},
    {"restless-facts", .play = restless_facts_still_arrive},
    {"new-error", .play = an_alarm_follows_a_new_error},
    {"watched-drift", .play = watched_drift_needs_no_retries},
    {"new-interval", .play = a_new_interval_reaches_the_agent},
    {"unmanaged-host", .play = an_unmanaged_host_runs_no_probes},
    {0},
};
