/* Rule 5: waves, the soak, hooks, reboots and min_available. */
#include "stories/careful.h"

static void expect_complete(struct world *world, size_t hosts)
{
    AWAIT(world, 5 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, hosts_with(world, GOOD) == hosts && steps(world, STEP_COMPLETE) == hosts);
    story_close(world);
}

/* The seed picks whether the waves count subclouds or hosts. */
static void waves_follow_each_other(struct world *world)
{
    static const size_t done_by[] = {1, 2, 4, 8};
    bool one_site = world->run.seed % 2 == 0;
    careful_open(world, one_site ? 1 : 8, one_site ? 8 : 1, "{'waves': '1,2,50%'}");
    careful_roll_out(world, GOOD);
    EXPECT(world, await_touched(world) != world->machines[0]); /* The order is not by name. */
    for (size_t wave = 0; wave < ARRAY_LEN(done_by); wave++) {
        AWAIT(world, 5 * SECOND_MS, hosts_with(world, GOOD) == done_by[wave]);
        THROUGHOUT(world, SOAK_MS - SECOND_MS, fixes_started(world) == done_by[wave]);
    }
    expect_complete(world, 8);
}

static void the_selected_go_first(struct world *world)
{
    careful_open(world, 4, 1, "{'first': 'role=worker'}");
    struct machine *pilot = world->machines[world->run.seed % 4];
    operator_label(world, pilot, "role", "worker");
    careful_roll_out(world, GOOD);
    EXPECT(world, await_touched(world) == pilot);
    expect_complete(world, 4);
}

static void a_deferred_host_gives_up_its_place(struct world *world)
{
    struct machine *pilot = careful_open(world, 4, 1, "{'first': 'role=worker'}");
    operator_label(world, pilot, "role", "worker");
    operator_lock(world, pilot, true);
    careful_roll_out(world, GOOD);
    THROUGHOUT(world, SOAK_MS, fixes_started(world) <= 1);
    AWAIT(world, MINUTE_MS, steps(world, STEP_COMPLETE) == 3);
    EXPECT(world, steps(world, STEP_DEFERRED) == 1 && has_run(pilot, ""));
    operator_lock(world, pilot, false);
    expect_complete(world, 4);
}

/* The first wave pauses whatever the budget, and after a resume the next host takes its place. */
static void nothing_spreads_until_a_host_is_kept(struct world *world)
{
    careful_open(world, 4, 1, "{'waves': '2', 'max_failures': 4, 'max_parallel': 1, 'soak': '0s'}");
    careful_roll_out(world, VERSION_WITH(FLAW_CLOSES_GATE));
    for (size_t tried = 1; tried <= 3; tried++) {
        AWAIT(world, 2 * MINUTE_MS, steps(world, STEP_UNDONE) == tried);
        THROUGHOUT(world, MINUTE_MS,
                   fixes_started(world) == tried && latest_is(world, ROLLOUT_PAUSED));
        careful_steer(world, "resume");
    }
    story_close(world);
}

/* Hosts that have passed stay as they are. */
static void the_budget_holds_in_later_waves(struct world *world)
{
    careful_open(world, 5, 1, "{'max_failures': 1, 'max_parallel': 1, 'soak': '0s'}");
    careful_roll_out(world, GOOD);
    struct machine *first = await_touched(world);
    EACH_MACHINE(host, world)
        host->fixer.manner = host == first ? FIX_WORKS : FIX_FAILS;
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_PAUSED));
    THROUGHOUT(world, MINUTE_MS, fixes_started(world) == 3 && has_run(first, "motd"));
    EXPECT(world, steps(world, STEP_UNDONE) == 2 && steps(world, STEP_COMPLETE) == 1);
    story_close(world);
}

static void a_later_wave_keeps_nothing(struct world *world)
{
    careful_open(world, 4, 1, "{'waves': '1,2', 'max_failures': 4}");
    careful_roll_out(world, GOOD);
    struct machine *first = await_touched(world);
    EACH_MACHINE(host, world)
        host->fixer.manner = host == first ? FIX_WORKS : FIX_FAILS;
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_PAUSED));
    THROUGHOUT(world, MINUTE_MS, fixes_started(world) == 2);
    story_close(world);
}

/* The first wave needs only the good one of two checks. */
static void a_wave_proves_only_what_it_ran(struct world *world)
{
    int bad = VERSION_WITH(FLAW_CLOSES_GATE_LATER);
    struct machine *pilot =
        careful_open(world, 5, 1, "{'first': 'role=worker', 'max_failures': 5}");
    operator_label(world, pilot, "role", "worker");
    operator_set_check(world, FIRMWARE, (struct wish){.version = GOOD, .undoable = true});
    operator_set_check(world, MOTD, (struct wish){.version = bad, .undoable = true});
    flaws_mend(world);
    machine_install(world, pilot, MOTD, 0, bad);
    careful_start(world, "{'checks': ['firmware', 'motd']}");
    AWAIT(world, MINUTE_MS, steps(world, STEP_COMPLETE) == 1);
    world->flaws_mended = false;
    THROUGHOUT(world, 3 * MINUTE_MS, hosts_with(world, bad) <= 2);
    EXPECT(world, steps(world, STEP_UNDONE) == 1 && latest_is(world, ROLLOUT_PAUSED));
    story_close(world);
}

/* Half of the fleet needs nothing, but is slow to say so, or is away. */
static void unheard_sites_do_not_swell_the_first_wave(struct world *world)
{
    careful_open(world, 8, 1, "{'waves': '25%'}");
    for (size_t i = 4; i < 8; i++)
        machine_install(world, world->machines[i], MOTD, 0, GOOD);
    operator_set_check(world, MOTD, (struct wish){.version = GOOD, .undoable = true});
    world_run(world, 10 * SECOND_MS);
    for (size_t i = 4; i < 8; i++) {
        world->machines[i]->things[MOTD].takes_ms = 8 * SECOND_MS;
        if (world->run.seed % 2)
            machine_power_off(world, world->machines[i]);
        world_run(world, MINUTE_MS);
    }
    careful_start(world, "{'checks': ['motd']}");
    THROUGHOUT(world, SOAK_MS, fixes_started(world) <= 1);
    AWAIT(world, 2 * MINUTE_MS, steps(world, STEP_COMPLETE) == 4);
    story_close(world);
}

/* Half of the fleet needs nothing, so the first wave is one subcloud and not two. */
static void an_untried_check_keeps_to_the_first_waves_size(struct world *world)
{
    struct machine *pilot = careful_open(world, 8, 1, "{'waves': '25%', 'first': 'role=worker'}");
    operator_label(world, pilot, "role", "worker");
    operator_set_check(world, FIRMWARE, (struct wish){.version = GOOD, .undoable = true});
    operator_set_check(world, MOTD, (struct wish){.version = GOOD, .undoable = true});
    machine_install(world, pilot, MOTD, 0, GOOD);
    for (size_t i = 4; i < 8; i++) {
        machine_install(world, world->machines[i], MOTD, 0, GOOD);
        machine_install(world, world->machines[i], FIRMWARE, 0, GOOD);
    }
    careful_start(world, "{'checks': ['firmware', 'motd']}");
    AWAIT(world, MINUTE_MS, steps(world, STEP_COMPLETE) == 1);
    THROUGHOUT(world, SOAK_MS, hosts_with(world, GOOD) <= 6);
    AWAIT(world, 2 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    story_close(world);
}

static void a_failure_after_an_abort_raises_the_alarm(struct world *world)
{
    careful_open(world, 2, 1, "{'undo': false}");
    careful_roll_out(world, VERSION_WITH(FLAW_CLOSES_GATE_LATER));
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 1);
    operator_abort_all(world);
    AWAIT(world, MINUTE_MS, alarms_active(world, ALARM_ROLLOUT_FAILED) == 1);
    EXPECT(world, latest_is(world, ROLLOUT_ABORTED) && fixes_started(world) == 1);
    story_close(world);
}

static void a_failure_undoes_no_other_host(struct world *world)
{
    struct machine *host = careful_open(world, 3, 1, "{'waves': '100%'}");
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 3);
    machine_install(world, host, MOTD, 0, 1);
    AWAIT(world, MINUTE_MS, steps(world, STEP_COMPLETE) == 2 && steps(world, STEP_UNDONE) == 1);
    story_close(world);
}

static void a_soaking_host_holds_no_slot(struct world *world)
{
    careful_open(world, 3, 1, "{'waves': '100%', 'max_parallel': 1}");
    careful_roll_out(world, GOOD);
    AWAIT(world, 5 * FIX_MS, steps(world, STEP_SOAKING) == 3);
    expect_complete(world, 3);
}

/* The gate's own interval is an hour, and it is open again by the end of the soak. */
static void a_gate_closes_briefly_in_the_soak(struct world *world)
{
    careful_open(world, 3, 1, "{}");
    careful_roll_out(world, GOOD);
    struct machine *host = await_touched(world);
    world_run(world, SOAK_MS / 2);
    machine_install(world, host, GATE, 0, 2);
    world_run(world, SOAK_MS / 4);
    machine_install(world, host, GATE, 0, 1);
    AWAIT(world, 10 * SECOND_MS, steps(world, STEP_UNDONE) == 1);
    EXPECT(world, latest_is(world, ROLLOUT_PAUSED) && hosts_with(world, GOOD) == 0);
    story_close(world);
}

/* The seed picks whether the host is away for less than confirm_within, or for longer. There is no
 * lease, which would run out by itself. */
static void a_host_is_away_in_the_soak(struct world *world)
{
    careful_open(world, 3, 1, "{'undo': false, 'soak': '3m'}");
    careful_roll_out(world, GOOD);
    struct machine *host = await_touched(world);
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 1);
    machine_power_off(world, host);
    THROUGHOUT(world, LEASE_MS - 5 * SECOND_MS, steps(world, STEP_SOAKING) == 1);
    if (world->run.seed % 2) {
        machine_power_on(world, host);
        AWAIT(world, 3 * MINUTE_MS, steps(world, STEP_COMPLETE) == 1);
    } else {
        AWAIT(world, LEASE_MS, steps(world, STEP_FAILED) == 1 && latest_is(world, ROLLOUT_PAUSED));
    }
    story_close(world);
}

/* The soak begins by a clock that is slow, or is resumed by one that is fast. */
static void a_wrong_clock_cuts_no_soak_short(struct world *world)
{
    bool is_slow = world->run.seed % 2;
    careful_open(world, 3, 1, "{'soak': '2m'}");
    controller_set_clock(world, is_slow ? -DAY_MS : 0);
    world_run(world, MINUTE_MS);
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 1);
    controller_set_clock(world, is_slow ? 0 : DAY_MS);
    story_restart_controller(world, SECOND_MS);
    THROUGHOUT(world, MINUTE_MS, fixes_started(world) == 1 && steps(world, STEP_SOAKING) == 1);
    story_close(world);
}

static void a_polled_subcloud_soaks(struct world *world)
{
    for (size_t i = 0; i < 3; i++)
        polled_build(world)->takes_ms = FIX_MS;
    story_open(world, (struct rhythm){0});
    operator_set_release(world, 2);
    operator_start_rollout(
        world,
        careful_json("{'checks': ['release'], 'waves': '1', 'soak': '1m', 'max_parallel': 3}"));
    AWAIT(world, MINUTE_MS, latest(world) && steps(world, STEP_SOAKING) == 1);
    INDEX_FOREACH(struct polled_site, site, &world->polled)
        site->version = 1;
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_PAUSED));
    EXPECT(world, steps(world, STEP_FAILED) == 1 && steps(world, STEP_PENDING) == 2);
    story_close(world);
}

/* The checks are named in the wrong order, and each asks for a reboot. */
static void a_step_runs_its_parts_in_order(struct world *world)
{
    careful_open(world, 2, 1, "{" HOOKS "}");
    struct wish wish = {.version = GOOD, .undoable = true, .reboot = "true", .needs_motd = true};
    operator_set_check(world, MOTD, wish);
    operator_set_check(world, FIRMWARE, wish);
    careful_start(world, "{'checks': ['firmware', 'motd']}");
    while (world->run.seed > 1 && world_chance(world, 70)) {
        world_run(world, world_between(world, 0, 4 * SECOND_MS));
        story_restart_controller(world, SECOND_MS);
        AWAIT(world, MINUTE_MS, totals(world)->online == 2);
    }
    AWAIT(world, 5 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EACH_MACHINE(host, world)
        EXPECT(world, has_run(host, "before motd firmware reboot after") && host->boots == 2 &&
                          !host->drained);
    story_close(world);
}

static void a_check_gains_a_reboot_during_its_rollout(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{}");
    operator_lock(world, host, true);
    operator_set_check(world, MOTD, (struct wish){.version = GOOD});
    operator_start_rollout(world, careful_json("{'checks': ['motd']}"));
    operator_set_check(world, MOTD, (struct wish){.version = GOOD, .reboot = "true"});
    operator_lock(world, host, false);
    world_run(world, SECOND_MS);
    careful_steer(world, "resume");
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, has_run(host, "motd reboot"));
    story_close(world);
}

static void a_failed_hook_leaves_the_host_untouched(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{" HOOKS ", 'undo': false}");
    host->fixer.hooks_fail = true;
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    EXPECT(world, has_run(host, "before after"));
    story_close(world);
}

static void a_broken_host_stays_drained(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{" HOOKS ", 'undo': false}");
    host->fixer.manner = FIX_FAILS;
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    THROUGHOUT(world, MINUTE_MS, has_run(host, "before motd") && host->drained);
    story_close(world);
}

static size_t hosts_drained(const struct world *world)
{
    size_t count = 0;
    EACH_MACHINE(host, world)
        count += host->drained;
    return count;
}

static void two_rollouts_share_min_available(struct world *world)
{
    careful_open(world, 1, 4, "{" HOOKS ", 'waves': '100%', 'soak': '0s', 'min_available': 2}");
    operator_set_check(world, FIRMWARE, (struct wish){.version = GOOD, .undoable = true});
    careful_start(world, "{'checks': ['firmware'], 'hosts_at_once': 1}");
    careful_roll_out(world, GOOD);
    AWAIT(world, 5 * SECOND_MS, hosts_drained(world) == 2);
    THROUGHOUT(world, MINUTE_MS, hosts_drained(world) <= 2);
    EXPECT(world, fixes_started(world) == 8);
    expect_complete(world, 4);
}

static void a_site_with_no_host_to_spare_waits(struct world *world)
{
    struct machine *host = careful_open(world, 1, 2, "{'min_available': 1}");
    operator_lock(world, host, true);
    careful_roll_out(world, GOOD);
    THROUGHOUT(world, 2 * MINUTE_MS, fixes_started(world) == 0);
    EXPECT(world, steps(world, STEP_DEFERRED) == 2);
    operator_lock(world, host, false);
    expect_complete(world, 2);
}

/* Its fix has failed and is not undone, or it is undone and `after` has failed. No gate shows it.
 */
static void a_host_that_is_left_down_does_not_count(struct world *world)
{
    bool undoes = world->run.seed % 2;
    careful_open(world, 1, 3, "{'waves': [], 'min_available': 2, 'max_failures': 3}");
    struct machine *host = world->machines[0];
    host->fixer.manner = FIX_FAILS;
    operator_set_check(world, MOTD, (struct wish){.version = GOOD, .undoable = true});
    careful_start(world, undoes ? "{'checks': ['motd'], " HOOKS "}"
                                : "{'checks': ['motd'], 'undo': false}");
    AWAIT(world, MINUTE_MS, host->fixer.starts == 1);
    host->fixer.hooks_fail = true;
    THROUGHOUT(world, 2 * MINUTE_MS, fixes_started(world) == 1);
    EXPECT(world, steps(world, STEP_FAILED) == 1 && steps(world, STEP_DEFERRED) == 2);
    story_close(world);
}

/* The step failed at its second check. A later rollout of its first mends nothing. */
static void only_the_check_that_failed_makes_a_host_good(struct world *world)
{
    struct machine *host = careful_open(world, 1, 2, "{'undo': false, 'soak': '0s'}");
    operator_set_check(world, FIRMWARE, (struct wish){.version = 1});
    operator_set_check(world, MOTD, (struct wish){.version = GOOD});
    host->fixer.manner = FIX_FAILS;
    careful_start(world, "{'checks': ['firmware', 'motd'], 'select': 'host=h001'}");
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    host->fixer.manner = FIX_WORKS;
    operator_set_check(world, FIRMWARE, (struct wish){.version = GOOD});
    careful_start(world, "{'checks': ['firmware'], 'min_available': 1}");
    THROUGHOUT(world, 2 * MINUTE_MS, world->machines[1]->fixer.starts == 0);
    const struct rollout *waiting = latest(world);
    careful_start(world, "{'checks': ['motd'], 'select': 'host=h001'}");
    AWAIT(world, MINUTE_MS, waiting->state == ROLLOUT_COMPLETE);
    story_close(world);
}

/* The neighbour is locked while the retried host is being audited, and so has its slot already. */
static void min_available_is_rechecked_for_a_retry(struct world *world)
{
    careful_open(world, 1, 2, "{'undo': false, 'min_available': 1}");
    careful_roll_out(world, GOOD);
    struct machine *host = await_touched(world);
    host->fixer.manner = FIX_FAILS;
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_PAUSED));
    host->things[MOTD].takes_ms = 5 * SECOND_MS;
    careful_steer(world, "retry");
    AWAIT(world, MINUTE_MS, host->declared.host->target.step);
    operator_lock(world, world->machines[1 - host->number], true);
    THROUGHOUT(world, 2 * MINUTE_MS, fixes_started(world) == 1);
    story_close(world);
}

static void a_retry_runs_the_hook_that_failed(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{" HOOKS ", 'undo': false}");
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, host->fixer.starts == 1);
    host->fixer.hooks_fail = true;
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    host->fixer.hooks_fail = false;
    careful_steer(world, "retry");
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, has_run(host, "before motd after after"));
    story_close(world);
}

/* The host is undone, by its own rollout or by an operator's, and then `after` fails. The retry
 * finds nothing to change. */
static void a_retry_with_nothing_to_fix_runs_the_hook(struct world *world)
{
    bool by_operator = world->run.seed % 2;
    struct machine *host = careful_open(world, 1, 1, "{" HOOKS "}");
    host->fixer.manner = by_operator ? FIX_WORKS : FIX_FAILS;
    careful_roll_out(world, GOOD);
    if (by_operator) {
        AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
        operator_undo_rollout(world, latest(world), NULL);
    }
    AWAIT(world, MINUTE_MS,
          has_run(host, by_operator ? "before motd after before undo" : "before motd undo"));
    host->fixer.hooks_fail = true;
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    if (!by_operator)
        operator_set_check(world, MOTD, (struct wish){.version = 1, .undoable = true});
    careful_steer(world, "retry");
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    host->fixer.hooks_fail = false;
    careful_steer(world, "retry");
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, !host->drained && hosts_with(world, 1) == 1);
    story_close(world);
}

static void a_new_rollout_takes_over(struct world *world)
{
    struct machine *absent = careful_open(world, 3, 1, "{'soak': '0s'}");
    operator_lock(world, absent, true);
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_COMPLETE) == 2);
    const struct rollout *older = latest(world);
    careful_start(world, "{'checks': ['motd']}");
    AWAIT(world, SECOND_MS, older->state == ROLLOUT_COMPLETE && steps(world, STEP_DEFERRED) == 1);
    operator_lock(world, absent, false);
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, has_run(absent, "motd") && older->counts[STEP_SKIPPED] == 1);
    story_close(world);
}

static void no_takeover_drops_a_hook_that_is_owed(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{" HOOKS "}");
    host->fixer.hooks_fail = true;
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    const struct rollout *older = latest(world);
    operator_lock(world, host, true);
    careful_steer(world, "retry");
    AWAIT(world, MINUTE_MS, steps(world, STEP_DEFERRED) == 1);
    careful_start(world, "{'checks': ['motd']}");
    THROUGHOUT(world, MINUTE_MS, older->counts[STEP_DEFERRED] == 1);
    story_close(world);
}

/* The rollout has reached its last wave when a label changes what the others would receive. */
static void a_new_spec_goes_through_the_waves(struct world *world)
{
    careful_open(world, 5, 1, "{'max_parallel': 1, 'max_failures': 5}");
    EACH_MACHINE(host, world)
        operator_label(world, host, VERSION_LABEL, "2");
    operator_set_check(world, FIRMWARE,
                       (struct wish){.version = VERSION_BY_LABEL, .undoable = true});
    careful_start(world, "{'checks': ['firmware']}");
    AWAIT(world, MINUTE_MS, fixes_started(world) == 2);
    EACH_MACHINE(host, world) {
        if (host->fixer.starts == 0)
            operator_label(world, host, VERSION_LABEL, "3");
    }
    THROUGHOUT(world, MINUTE_MS, fixes_started(world) == 2);
    EXPECT(world, latest_is(world, ROLLOUT_PAUSED));
    careful_steer(world, "resume");
    THROUGHOUT(world, SOAK_MS, fixes_started(world) <= 3);
    AWAIT(world, 2 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    story_close(world);
}

static size_t hosts_touched(const struct world *world)
{
    size_t count = 0;
    EACH_MACHINE(host, world)
        count += host->fixer.running || host->fixer.history.length > 0;
    return count;
}

/* The whole last wave is being drained when the check changes. Its audits are slow, so that no host
 * gets to its fix before the last has begun. */
static void drained_hosts_go_back_to_the_waves(struct world *world)
{
    careful_open(world, 5, 1, "{" HOOKS ", 'undo': false}");
    EACH_MACHINE(host, world)
        host->things[MOTD].takes_ms = SECOND_MS;
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_COMPLETE) == 1 && hosts_touched(world) == 5);
    operator_set_check(world, MOTD, (struct wish){.version = 3, .undoable = true});
    world_run(world, world->run.seed % 2 ? MINUTE_MS : 100);
    careful_steer(world, "resume");
    THROUGHOUT(world, SOAK_MS, hosts_with(world, 3) <= 1);
    AWAIT(world, 2 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE) && hosts_with(world, 3) == 4);
    story_close(world);
}

static void start_phased(struct world *world, enum subject subject, const char *options)
{
    operator_set_check(world, subject,
                       (struct wish){.version = GOOD, .undoable = true, .phased = true});
    careful_start(world, options);
}

/* Each keeps its hosts in hand between two phases, so they must not start together. */
static void two_phased_rollouts_meet(struct world *world)
{
    careful_open(world, 1, 3, "{'waves': '100%', 'hosts_at_once': 1, 'soak': '0s'}");
    start_phased(world, FIRMWARE, "{'checks': ['firmware']}");
    start_phased(world, MOTD, "{'checks': ['motd']}");
    expect_complete(world, 3);
}

/* No phase starts while a neighbour is known to be away, but one may go away later. */
static void a_neighbour_never_ends_its_phase(struct world *world)
{
    struct machine *absent = careful_open(world, 1, 2, "{}");
    operator_lock(world, absent, true);
    start_phased(world, MOTD, "{'checks': ['motd']}");
    THROUGHOUT(world, MINUTE_MS, fixes_started(world) == 0);
    operator_lock(world, absent, false);
    struct machine *host = await_touched(world);
    operator_lock(world, world->machines[1 - host->number], true);
    AWAIT(world, 2 * LEASE_MS, steps(world, STEP_UNDONE) == 1);
    EXPECT(world, has_run(host, "motd undo") && latest_is(world, ROLLOUT_PAUSED));
    story_close(world);
}

static void the_spec_changes_between_two_phases(struct world *world)
{
    careful_open(world, 2, 1, "{'undo': false, 'soak': '0s'}");
    start_phased(world, MOTD, "{'checks': ['motd']}");
    await_touched(world);
    operator_set_check(world, MOTD, (struct wish){.version = 3, .undoable = true, .phased = true});
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_PAUSED) && steps(world, STEP_PENDING) == 2);
    careful_steer(world, "resume");
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE) && hosts_with(world, 3) == 2);
    story_close(world);
}

/* With no lease, a drained host is free between two phases. `after` waits for whoever has it. */
static void an_abort_takes_no_host_from_another_rollout(struct world *world)
{
    struct machine *host =
        careful_open(world, 1, 2, "{'undo': false, 'soak': '0s', 'waves': [], 'hosts_at_once': 1}");
    world->machines[1]->fixer.takes_ms = 10 * SECOND_MS;
    start_phased(world, MOTD, "{'checks': ['motd'], " HOOKS "}");
    const struct rollout *phased = latest(world);
    AWAIT(world, MINUTE_MS, world->machines[1]->fixer.starts == 1);
    host->fixer.takes_ms = 20 * SECOND_MS;
    operator_set_check(world, FIRMWARE, (struct wish){.version = GOOD});
    careful_start(world, "{'checks': ['firmware']}");
    AWAIT(world, MINUTE_MS, host->fixer.starts == 2);
    operator_steer_rollout(world, phased, "abort");
    AWAIT(world, 2 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE) && phased->stored.ended);
    EXPECT(world, has_run(host, "before motd firmware after"));
    story_close(world);
}

const struct scenario wave_stories[] = {
    {"wave-order", waves_follow_each_other, .seeds = 2},
    {"first", the_selected_go_first, .seeds = 4},
    {"deferred-place", a_deferred_host_gives_up_its_place, .seeds = 1},
    {"nothing-kept", nothing_spreads_until_a_host_is_kept, .seeds = 1},
    {"budget", the_budget_holds_in_later_waves, .seeds = 1},
    {"empty-wave", a_later_wave_keeps_nothing, .seeds = 1},
    {"untried-check", a_wave_proves_only_what_it_ran, .seeds = 1},
    {"unheard-sites", unheard_sites_do_not_swell_the_first_wave, .seeds = 6},
    {"untried-share", an_untried_check_keeps_to_the_first_waves_size, .seeds = 6},
    {"failed-after-abort", a_failure_after_an_abort_raises_the_alarm, .seeds = 1},
    {"own-evidence", a_failure_undoes_no_other_host, .seeds = 1},
    {"soak-without-slot", a_soaking_host_holds_no_slot, .seeds = 1},
    {"brief-fault-in-soak", a_gate_closes_briefly_in_the_soak, .seeds = 1},
    {"away-in-soak", a_host_is_away_in_the_soak, .seeds = 2},
    {"soak-and-clock", a_wrong_clock_cuts_no_soak_short, .seeds = 2},
    {"polled-soak", a_polled_subcloud_soaks, .seeds = 1},
    {"hooks-and-reboot", a_step_runs_its_parts_in_order, .seeds = 12},
    {"reboot-added", a_check_gains_a_reboot_during_its_rollout, .seeds = 1},
    {"failed-hook", a_failed_hook_leaves_the_host_untouched, .seeds = 1},
    {"stays-drained", a_broken_host_stays_drained, .seeds = 1},
    {"shared-min-available", two_rollouts_share_min_available, .seeds = 3},
    {"no-host-to-spare", a_site_with_no_host_to_spare_waits, .seeds = 1},
    {"left-down", a_host_that_is_left_down_does_not_count, .seeds = 2},
    {"made-good", only_the_check_that_failed_makes_a_host_good, .seeds = 1},
    {"retry-rechecked", min_available_is_rechecked_for_a_retry, .seeds = 1},
    {"retried-hook", a_retry_runs_the_hook_that_failed, .seeds = 1},
    {"owed-hook", a_retry_with_nothing_to_fix_runs_the_hook, .seeds = 2},
    {"takeover", a_new_rollout_takes_over, .seeds = 1},
    {"takeover-of-drained", no_takeover_drops_a_hook_that_is_owed, .seeds = 1},
    {"new-spec", a_new_spec_goes_through_the_waves, .seeds = 1},
    {"new-spec-when-drained", drained_hosts_go_back_to_the_waves, .seeds = 2},
    {"interlocked-phases", two_phased_rollouts_meet, .seeds = 2},
    {"new-spec-in-phases", the_spec_changes_between_two_phases, .seeds = 1},
    {"abort-in-phases", an_abort_takes_no_host_from_another_rollout, .seeds = 1},
    {"stuck-phase", a_neighbour_never_ends_its_phase, .seeds = 1},
    {0},
};
