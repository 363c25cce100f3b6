/* Stories about the status of checks and the schedule of audits (rules 0, 1 and 2). */
#include "stories/story.h"

#include "core/model/state.h"

/* Heartbeats play no part in these, and slow ones keep long stories short. */
#define SLOW_PULSE ((struct rhythm){.period_ms = 30 * SECOND_MS})

static void set_probes(struct world *world, enum subject subject, enum manner manner,
                       int64_t takes_ms)
{
    EACH_MACHINE(machine, world) {
        machine->things[subject].manner = manner;
        machine->things[subject].takes_ms = takes_ms;
    }
}

/* Incident 0. The fleet is large enough for the change to be applied in several slices. */
static void a_change_overtakes_slow_audits(struct world *world)
{
    size_t sites = world->run.size;
    story_open_fleet(world, sites, 1, SLOW_PULSE);
    story_add_check(world, OPENSSL, (struct wish){.version = 1});
    set_probes(world, OPENSSL, PROBE_WORKS, 10 * SECOND_MS);
    EACH_MACHINE(host, world)
        operator_audit(world, host, OPENSSL);
    world_run(world, SECOND_MS);

    operator_set_check(world, OPENSSL, (struct wish){.version = 2});
    story_await_answers(world);
    THROUGHOUT(world, 25 * SECOND_MS, subclouds_with(world, OPENSSL, STATUS_OUT_OF_SYNC) == sites);
    EXPECT(world, alarms_active(world, ALARM_OUT_OF_SYNC) == sites);
}

static void old_facts_never_acquit(struct world *world)
{
    story_open_fleet(world, 1, 1, SLOW_PULSE);
    struct machine *host = world->machines[0];
    story_add_check(world, OPENSSL, (struct wish){.version = 1});
    set_probes(world, OPENSSL, PROBE_WORKS, 10 * SECOND_MS);
    operator_set_check(world, OPENSSL, (struct wish){.version = 2});
    world_run(world, SECOND_MS);

    /* The audit under way has seen 1, and will seem to confirm the operator's change of mind. */
    machine_install(world, host, OPENSSL, 0, 2);
    operator_set_check(world, OPENSSL, (struct wish){.version = 1});
    THROUGHOUT(world, MINUTE_MS, subclouds_with(world, OPENSSL, STATUS_IN_SYNC) == 0);
    EXPECT(world, subclouds_with(world, OPENSSL, STATUS_OUT_OF_SYNC) == 1);
    story_close(world);
}

static void an_answer_crosses_a_new_question(struct world *world)
{
    story_open_fleet(world, 1, 1, SLOW_PULSE);
    struct machine *host = world->machines[0];
    machine_install(world, host, OPENSSL, 1, 2);
    story_add_check(world, OPENSSL, (struct wish){.version = 1});
    set_probes(world, OPENSSL, PROBE_WORKS, SECOND_MS);
    operator_audit(world, host, OPENSSL);
    world_run(world, SECOND_MS / 2);
    network_set(world, host, LINK, CUT);
    world_run(world, SECOND_MS);

    operator_set_check(world, OPENSSL, (struct wish){.version = 1, .place = 1});
    story_await_answers(world);
    network_set(world, host, LINK, FAIR);
    THROUGHOUT(world, MINUTE_MS, subclouds_with(world, OPENSSL, STATUS_IN_SYNC) == 0);
    EXPECT(world, subclouds_with(world, OPENSSL, STATUS_OUT_OF_SYNC) == 1);
}

static void stored_facts_are_only_last_known(struct world *world)
{
    story_open_fleet(world, 1, 1, SLOW_PULSE);
    operator_set_check(world, FIRMWARE, (struct wish){.version = 2, .interval_ms = DAY_MS});
    world_run(world, SECOND_MS);
    set_probes(world, FIRMWARE, PROBE_WORKS, 20 * SECOND_MS);
    story_restart_controller(world, SECOND_MS);
    THROUGHOUT(world, 20 * SECOND_MS, subclouds_with(world, FIRMWARE, STATUS_UNKNOWN) == 1);
    AWAIT(world, MINUTE_MS, subclouds_with(world, FIRMWARE, STATUS_OUT_OF_SYNC) == 1);
    EXPECT(world, alarms_raised(world) == 1 && alarms_cleared(world) == 0);
}

/* Incident 1. */
static void one_check_fails_everywhere(struct world *world)
{
    size_t sites = world->run.size;
    story_open_fleet(world, sites, 1, SLOW_PULSE);
    story_add_check(world, MOTD, (struct wish){.version = 1});
    story_add_check(world, KUBE, (struct wish){.version = 1});
    struct tally before = world->tally;

    set_probes(world, KUBE, PROBE_FAILS, 0);
    THROUGHOUT(world, 5 * MINUTE_MS, subclouds_with(world, MOTD, STATUS_IN_SYNC) == sites);
    EXPECT(world, alarms_active(world, ALARM_CHECK_FAILING) == sites);
    EXPECT(world, world->tally.looks[MOTD] - before.looks[MOTD] <= 5 * sites);
    EXPECT(world, world->tally.looks[KUBE] - before.looks[KUBE] <= 9 * sites);
    EXPECT(world, world->tally.log_lines - before.log_lines < 20);
}

/* Incident 2. */
static void a_slow_site_is_never_given_up(struct world *world)
{
    story_open_fleet(world, 3, 1, SLOW_PULSE);
    story_add_check(world, FIRMWARE, (struct wish){.version = 1, .interval_ms = DAY_MS});
    set_probes(world, FIRMWARE, PROBE_WORKS, 45 * SECOND_MS);
    world->machines[0]->things[FIRMWARE].manner = PROBE_NEVER_ANSWERS;
    operator_set_check(world, FIRMWARE, (struct wish){.version = 2, .interval_ms = DAY_MS});
    world_run(world, HOUR_MS);
    EXPECT(world, world->tally.looks[FIRMWARE] >= 3 * 20);
    EXPECT(world, subclouds_with(world, FIRMWARE, STATUS_UNKNOWN) == 3);

    /* It answers again but is wrong, and is then repaired: neither waits for the daily audit. */
    set_probes(world, FIRMWARE, PROBE_WORKS, 0);
    AWAIT(world, 3 * MINUTE_MS, subclouds_with(world, FIRMWARE, STATUS_OUT_OF_SYNC) == 3);
    EACH_MACHINE(machine, world)
        machine_install(world, machine, FIRMWARE, 0, 2);
    AWAIT(world, 3 * MINUTE_MS, subclouds_with(world, FIRMWARE, STATUS_IN_SYNC) == 3);
}

static void a_probe_fails_for_two_days(struct world *world)
{
    story_open_fleet(world, 2, 1, SLOW_PULSE);
    story_add_check(world, KUBE, (struct wish){.version = 1, .retry_max_ms = 3 * MINUTE_MS});
    set_probes(world, KUBE, PROBE_FAILS, 0);
    world_run(world, 2 * DAY_MS);
    EXPECT(world, subclouds_with(world, KUBE, STATUS_UNKNOWN) == 2);

    set_probes(world, KUBE, PROBE_WORKS, 0);
    AWAIT(world, 3 * MINUTE_MS, subclouds_with(world, KUBE, STATUS_IN_SYNC) == 2);
    EXPECT(world, alarms_raised(world) == 2 && alarms_cleared(world) == 2);
}

static void dead_sites_do_not_starve_a_live_one(struct world *world)
{
    story_open_fleet(world, world->run.size + 1, 1, SLOW_PULSE);
    story_add_check(world, OPENSSL, (struct wish){.version = 1, .interval_ms = HOUR_MS});
    story_add_check(world, FIRMWARE, (struct wish){.version = 1, .interval_ms = HOUR_MS});
    struct machine *traveller = world->machines[world->run.size];
    machine_power_off(world, traveller);
    machine_install(world, traveller, OPENSSL, 0, 2);
    world_run(world, 10 * SECOND_MS);
    EACH_MACHINE(host, world) {
        network_set(world, host, LINK, host == traveller ? FAIR : CUT);
        operator_audit(world, host, OPENSSL);
    }

    machine_power_on(world, traveller);
    AWAIT(world, 2 * SECOND_MS, subclouds_with(world, OPENSSL, STATUS_OUT_OF_SYNC) == 1);
    AWAIT(world, SECOND_MS, traveller->witness.pairs[FIRMWARE].seen.trusted);
    EXPECT(world, world->controller.core->audits_pending == world->run.size);
}

static void sites_stay_offline_for_a_day(struct world *world)
{
    story_open_fleet(world, world->run.size, 1, (struct rhythm){.period_ms = MINUTE_MS});
    story_add_check(world, MOTD, (struct wish){.version = 1});
    EACH_MACHINE(machine, world)
        machine_power_off(world, machine);
    world_run(world, HOUR_MS);
    EXPECT(world, alarms_active(world, ALARM_SUBCLOUD_OFFLINE) == world->run.size);
    EXPECT(world, world->tally.log_lines < 40);

    struct tally before = world->tally;
    world_run(world, DAY_MS);
    EXPECT(world, world->tally.log_lines - before.log_lines == 24); /* The hourly summaries. */
    EXPECT(world, world->tally.looks[MOTD] == before.looks[MOTD]);
    story_close(world);
}

static size_t records_under(const struct world *world, const char *prefix)
{
    size_t count = 0;
    INDEX_FOREACH(const struct entry, record, &world->store.records)
        count += text_starts_with(record->name, prefix);
    return count;
}

static void a_troubled_site_is_deleted(struct world *world)
{
    story_open_fleet(world, 1, 2, (struct rhythm){0});
    struct machine *wrong = world->machines[0], *dead = world->machines[1];
    story_add_check(world, MOTD, (struct wish){.version = 1, .degrade = true});
    machine_install(world, wrong, MOTD, 0, 2);
    machine_power_off(world, dead);
    AWAIT(world, 12 * SECOND_MS, alarms_raised(world) == 4 && alarms_cleared(world) == 1);
    operator_audit(world, wrong, MOTD);
    AWAIT(world, SECOND_MS, world->controller.core->audits_pending == 0);
    operator_audit(world, wrong, MOTD);
    network_set(world, wrong, LINK, CUT);

    operator_delete_site(world, wrong->site);
    story_await_answers(world);
    network_set(world, wrong, LINK, FAIR);
    THROUGHOUT(world, 2 * MINUTE_MS,
               world->controller.core->fleet.alarms.count + records_under(world, "subcloud/") == 0);

    /* A new site of the same name starts clean, also after a restart. */
    machine_install(world, wrong, MOTD, 0, 1);
    story_close(world);
    story_restart_controller(world, SECOND_MS);
    story_close(world);
    EXPECT(world, alarms_raised(world) == 4);
}

static void the_store_fails_now_and_then(struct world *world)
{
    story_open_fleet(world, 2, 1, SLOW_PULSE);
    story_add_check(world, MOTD, (struct wish){.version = 1});
    for (int failure = 1; failure <= 20; failure++) { /* Nothing else is written in between. */
        world->store.fail_percent = 100;
        operator_set_check(world, MOTD, (struct wish){.version = 2});
        story_await_answers(world);
        world->store.fail_percent = 0;
        THROUGHOUT(world, 2 * SECOND_MS, alarms_active(world, ALARM_STORAGE_FAILING) == 1);
        if (failure == 1)
            AWAIT(world, 4 * SECOND_MS, alarms_active(world, ALARM_STORAGE_FAILING) == 0);
        else
            THROUGHOUT(world, MINUTE_MS, alarms_active(world, ALARM_STORAGE_FAILING) == 1);
    }
    AWAIT(world, 3 * MINUTE_MS, alarms_active(world, ALARM_STORAGE_FAILING) == 0);
    EXPECT(world, alarms_raised(world) == 2);
    story_close(world);
}

static void the_store_fails(struct world *world)
{
    story_open_fleet(world, 2, 1, SLOW_PULSE);
    story_add_check(world, MOTD, (struct wish){.version = 1});
    world->store.fail_percent = 100;
    operator_set_check(world, MOTD, (struct wish){.version = 2});
    THROUGHOUT(world, MINUTE_MS, subclouds_with(world, MOTD, STATUS_IN_SYNC) == 2);
    EXPECT(world, world->operator_state.refused == 1);
    EXPECT(world, alarms_active(world, ALARM_STORAGE_FAILING) == 1);

    machine_install(world, world->machines[0], MOTD, 0, 3);
    AWAIT(world, SECOND_MS, subclouds_with(world, MOTD, STATUS_OUT_OF_SYNC) == 1);

    /* Whichever way each doubt falls, the answer says so. */
    world->store.fail_percent = 0;
    world->store.doubt_percent = 100;
    for (int version = 1; version <= 20; version++) {
        size_t refused = world->operator_state.refused;
        operator_set_check(world, MOTD, (struct wish){.version = 10 + version});
        story_await_answers(world);
        EXPECT(world, (world->declared.wishes[MOTD].version == 10 + version) ==
                          (world->operator_state.refused == refused));
    }
    story_close(world);
}

const struct scenario audit_stories[] = {
    {"incident-0", a_change_overtakes_slow_audits, .size = 1100},
    {"old-facts", .play = old_facts_never_acquit},
    {"late-answer", .play = an_answer_crosses_a_new_question},
    {"stored-facts", .play = stored_facts_are_only_last_known},
    {"incident-1", one_check_fails_everywhere, .size = 300},
    {"incident-2", .play = a_slow_site_is_never_given_up},
    {"two-days", .play = a_probe_fails_for_two_days},
    {"dead-sites", dead_sites_do_not_starve_a_live_one, .size = 500},
    {"offline-day", sites_stay_offline_for_a_day, .size = 200},
    {"deletion", .play = a_troubled_site_is_deleted},
    {"failing-store", .play = the_store_fails},
    {"fitful-store", .play = the_store_fails_now_and_then},
    {0},
};
