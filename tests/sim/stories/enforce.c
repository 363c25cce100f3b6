/* Rule 5: enforcement. */
#include "stories/careful.h"

#include "core/model/state.h"

#define HEALS_WITHIN_MS (FIX_MS + 2 * SECOND_MS)

static void enforce(struct world *world, int version)
{
    operator_set_check(world, MOTD,
                       (struct wish){.version = version, .undoable = true, .enforced = true});
    world_run(world, SECOND_MS);
}

static size_t rollouts_made(const struct world *world)
{
    return world->controller.core->rollouts.all.count;
}

static struct machine *add_newcomer(struct world *world)
{
    struct machine *host = site_add_machine(world, world->machines[0]->site);
    machine_power_on(world, host);
    operator_join(world, host);
    return host;
}

/* Most hosts match from the start, so drift needs no waves. */
static void a_matched_spec_heals_at_once(struct world *world)
{
    careful_open(world, 4, 1, "{}");
    enforce(world, 1);
    EACH_MACHINE(host, world)
        machine_install(world, host, MOTD, 0, 3);
    AWAIT(world, HEALS_WITHIN_MS, hosts_with(world, 1) == 4);
    struct machine *newcomer = add_newcomer(world);
    machine_install(world, newcomer, MOTD, 0, 3);
    AWAIT(world, MINUTE_MS, hosts_with(world, 1) == 5);
    EXPECT(world, rollouts_made(world) == 1);
    story_close(world);
}

/* Once its last wave has started, a failure stops only its own host, until that is retried. */
static void a_proven_spec_survives_a_failure(struct world *world)
{
    struct machine *broken = careful_open(world, 3, 1, "{}"), *other = world->machines[1];
    enforce(world, GOOD);
    THROUGHOUT(world, SOAK_MS - 2 * SECOND_MS, fixes_started(world) <= 1);
    AWAIT(world, 2 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    broken->fixer.manner = FIX_FAILS;
    machine_install(world, broken, MOTD, 0, 3);
    AWAIT(world, MINUTE_MS, steps(world, STEP_UNDONE) == 1);
    EXPECT(world, !latest(world)->stored.paused);
    machine_install(world, other, MOTD, 0, 3);
    AWAIT(world, HEALS_WITHIN_MS, hosts_with(world, GOOD) == 2);
    broken->fixer.manner = FIX_WORKS;
    THROUGHOUT(world, 10 * MINUTE_MS, broken->fixer.starts == 2);
    careful_steer(world, "retry");
    AWAIT(world, MINUTE_MS, hosts_with(world, GOOD) == 3);
    story_close(world);
}

/* Hosts return and join, and the controller restarts. The seed picks how it all ends. */
static void a_bad_spec_does_not_walk_the_fleet(struct world *world)
{
    struct machine *absent = careful_open(world, 4, 1, "{'max_failures': 9}");
    machine_power_off(world, absent);
    world_run(world, 20 * SECOND_MS);
    enforce(world, VERSION_WITH(FLAW_CLOSES_GATE_LATER));
    AWAIT(world, 2 * MINUTE_MS, steps(world, STEP_UNDONE) == 1);
    machine_power_on(world, absent);
    add_newcomer(world);
    story_await_answers(world);
    story_restart_controller(world, SECOND_MS);
    THROUGHOUT(world, 10 * MINUTE_MS, fixes_started(world) == 1 && rollouts_made(world) == 1);
    if (world->run.seed % 2) {
        careful_steer(world, "retry");
        THROUGHOUT(world, 5 * MINUTE_MS, fixes_started(world) <= 2);
        EXPECT(world, fixes_started(world) == 2 && latest_is(world, ROLLOUT_PAUSED));
    }
    enforce(world, GOOD);
    AWAIT(world, 3 * MINUTE_MS, hosts_with(world, GOOD) == 5);
    story_close(world);
}

/* The only host that is there fails, which ends the first wave, and with it the last. */
static void a_lone_failure_proves_nothing(struct world *world)
{
    careful_open(world, 1, 1, "{}");
    enforce(world, VERSION_WITH(FLAW_CLOSES_GATE));
    AWAIT(world, 2 * MINUTE_MS, steps(world, STEP_UNDONE) == 1);
    add_newcomer(world);
    add_newcomer(world);
    THROUGHOUT(world, 2 * MINUTE_MS, fixes_started(world) == 1);
    careful_steer(world, "resume");
    THROUGHOUT(world, 5 * MINUTE_MS, fixes_started(world) <= 2);
    story_close(world);
}

static void an_abort_at_a_closed_gate_proves_nothing(struct world *world)
{
    careful_open(world, 4, 1, "{'undo': false, 'soak': '0s'}");
    enforce(world, VERSION_WITH(FLAW_CLOSES_GATE));
    world_run(world, 3 * FIX_MS);
    careful_steer(world, "abort");
    world_run(world, 2 * MINUTE_MS);
    careful_steer(world, "resume");
    THROUGHOUT(world, 2 * MINUTE_MS, fixes_started(world) <= 2);
    story_close(world);
}

/* The seed picks how. */
static void an_operator_stops_enforcement(struct world *world)
{
    careful_open(world, 3, 1, "{'soak': '0s'}");
    enforce(world, GOOD);
    AWAIT(world, MINUTE_MS, hosts_with(world, GOOD) == 3 && latest_is(world, ROLLOUT_COMPLETE));
    const struct rollout *standing = latest(world);
    if (world->run.seed % 3 == 0)
        operator_undo_rollout(world, standing, NULL);
    else
        careful_steer(world, world->run.seed % 3 == 1 ? "pause" : "abort");
    world_run(world, 20 * SECOND_MS);
    machine_install(world, world->machines[0], MOTD, 0, 1);
    add_newcomer(world);
    THROUGHOUT(world, 5 * MINUTE_MS, fixes_started(world) == 3);
    operator_steer_rollout(world, standing, "retry");
    AWAIT(world, MINUTE_MS, hosts_with(world, GOOD) == 4);
    story_close(world);
}

/* The spec has failed in an operator's rollout before it is enforced. That rollout is paused, or
 * has used up its online hosts within its budget. */
static void a_stopped_rollout_stops_enforcement(struct world *world)
{
    int bad = VERSION_WITH(FLAW_CLOSES_GATE);
    struct machine *absent = careful_open(world, 2, 1, "{}");
    operator_lock(world, absent, true);
    operator_set_check(world, MOTD, (struct wish){.version = bad, .undoable = true});
    careful_start(world, world->run.seed % 2
                             ? "{'checks': ['motd']}"
                             : "{'checks': ['motd'], 'waves': [], 'max_failures': 2}");
    AWAIT(world, 2 * MINUTE_MS, steps(world, STEP_UNDONE) == 1);
    enforce(world, bad);
    add_newcomer(world);
    THROUGHOUT(world, 5 * MINUTE_MS, fixes_started(world) == 1);
    story_close(world);
}

static void undoing_an_old_spec_pauses_nothing(struct world *world)
{
    careful_open(world, 1, 2, "{'soak': '0s'}");
    enforce(world, GOOD);
    AWAIT(world, MINUTE_MS, hosts_with(world, GOOD) == 2 && latest_is(world, ROLLOUT_COMPLETE));
    const struct rollout *old = latest(world);
    operator_set_check(world, MOTD, (struct wish){0});
    AWAIT(world, MINUTE_MS, old->stored.superseded);
    operator_undo_rollout(world, old, "host=h001");
    AWAIT(world, MINUTE_MS, old->counts[STEP_UNDONE] == 1);
    EXPECT(world, old->state == ROLLOUT_COMPLETE);
    story_close(world);
}

static void enforce_firmware_too(struct world *world)
{
    operator_set_check(
        world, FIRMWARE,
        (struct wish){.version = 1, .undoable = true, .enforced = true, .needs_motd = true});
    world_run(world, 5 * SECOND_MS);
}

/* Another check joins the set, which makes a new standing rollout of the same bad spec. */
static void a_stop_outlives_its_rollout(struct world *world)
{
    careful_open(world, 3, 1, "{}");
    enforce(world, VERSION_WITH(FLAW_CLOSES_GATE));
    AWAIT(world, 2 * MINUTE_MS, steps(world, STEP_UNDONE) == 1);
    enforce_firmware_too(world);
    THROUGHOUT(world, 2 * MINUTE_MS, fixes_started(world) == 1);
    EXPECT(world, rollouts_made(world) == 2 && latest_is(world, ROLLOUT_PAUSED));
    story_close(world);
}

/* The copies are those of an earlier standing rollout, or of an operator's that a retry of the
 * standing one has overruled. */
static void enforcement_does_not_reverse_an_undo(struct world *world)
{
    careful_open(world, 3, 1, "{'soak': '0s'}");
    if (world->run.seed % 2)
        enforce(world, GOOD);
    else
        careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, hosts_with(world, GOOD) == 3 && latest_is(world, ROLLOUT_COMPLETE));
    const struct rollout *source = latest(world);
    enforce(world, GOOD);
    enforce_firmware_too(world);
    const struct rollout *standing = latest(world);
    careful_steer(world, "retry");
    operator_undo_rollout(world, source, NULL);
    THROUGHOUT(world, 5 * MINUTE_MS, fixes_started(world) == 3);
    EXPECT(world, hosts_with(world, 1) == 3 && standing->state == ROLLOUT_PAUSED);
    operator_steer_rollout(world, standing, "resume");
    AWAIT(world, MINUTE_MS, hosts_with(world, GOOD) == 3);
    story_close(world);
}

/* `enforce` is off for a while, in which another check goes through many specs. */
static void a_stop_outlives_the_routine_rollouts(struct world *world)
{
    int bad = VERSION_WITH(FLAW_CLOSES_GATE);
    careful_open(world, 2, 1, "{}");
    enforce(world, bad);
    AWAIT(world, 2 * MINUTE_MS, steps(world, STEP_UNDONE) == 1);
    operator_set_check(world, MOTD, (struct wish){.version = bad, .undoable = true});
    for (int i = 0; i < 2 * ROLLOUTS_ROUTINE_MAX + 2; i++) {
        operator_set_check(world, FIRMWARE,
                           (struct wish){.version = 1, .undoable = true, .enforced = i % 2 == 0});
        world_run(world, SECOND_MS);
    }
    enforce(world, bad);
    THROUGHOUT(world, 2 * MINUTE_MS, fixes_started(world) == 1);
    story_close(world);
}

/* An operator's rollout of two checks has failed, and only one of them is corrected. */
static void a_corrected_set_is_not_held_back(struct world *world)
{
    careful_open(world, 2, 1, "{}");
    operator_set_check(world, MOTD,
                       (struct wish){.version = VERSION_WITH(FLAW_CLOSES_GATE), .undoable = true});
    operator_set_check(world, FIRMWARE,
                       (struct wish){.version = 1, .undoable = true, .needs_motd = true});
    careful_start(world, "{'checks': ['motd', 'firmware']}");
    AWAIT(world, 2 * MINUTE_MS, steps(world, STEP_UNDONE) == 1);
    careful_steer(world, "abort");
    enforce(world, 1);
    enforce_firmware_too(world);
    enforce(world, GOOD);
    AWAIT(world, 2 * MINUTE_MS, hosts_with(world, GOOD) == 2);
    story_close(world);
}

/* The spec is proven, so the failure has stopped only its own host. */
static void a_failure_outlives_its_rollout(struct world *world)
{
    struct machine *host = careful_open(world, 3, 1, "{}");
    enforce(world, 1);
    host->fixer.manner = FIX_FAILS;
    machine_install(world, host, MOTD, 0, 3);
    AWAIT(world, MINUTE_MS, steps(world, STEP_UNDONE) == 1);
    host->fixer.manner = FIX_WORKS;
    enforce_firmware_too(world);
    careful_steer(world, "pause");
    careful_steer(world, "resume");
    THROUGHOUT(world, 5 * MINUTE_MS, fixes_started(world) == 1);
    EXPECT(world, rollouts_made(world) == 2 && steps(world, STEP_DEFERRED) == 1);
    careful_steer(world, "retry");
    AWAIT(world, MINUTE_MS, hosts_with(world, 1) == 3);
    story_close(world);
}

/* The check is put back, so nothing is left to fix on the host that failed. Then an operator
 * dismisses that failure, or a third version or a forced fix puts the host back in service. */
static void a_new_spec_hides_no_drained_host(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{" HOOKS ", 'undo': false}");
    host->fixer.manner = FIX_FAILS;
    enforce(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    const struct rollout *old = latest(world);
    host->fixer.manner = FIX_WORKS;
    enforce(world, 1);
    THROUGHOUT(world, 2 * MINUTE_MS,
               host->drained && alarms_active(world, ALARM_ROLLOUT_FAILED) == 1);
    if (world->run.seed == 1)
        operator_steer_rollout(world, old, "abort");
    else if (world->run.seed == 2)
        careful_start(world, "{'checks': ['motd'], 'force': true}");
    else
        enforce(world, 3);
    AWAIT(world, MINUTE_MS, alarms_active(world, ALARM_ROLLOUT_FAILED) == 0);
    EXPECT(world, host->drained == (world->run.seed == 1));
    story_close(world);
}

static void label_each(struct world *world, int version, int64_t gap_ms)
{
    EACH_MACHINE(host, world) {
        operator_label(world, host, VERSION_LABEL, count_text((uint64_t)version).text);
        world_run(world, gap_ms);
    }
}

static struct machine *fail_while_drained_by_label(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{" HOOKS ", 'undo': false}");
    host->fixer.manner = FIX_FAILS;
    operator_label(world, host, VERSION_LABEL, "2");
    operator_set_check(
        world, FIRMWARE,
        (struct wish){.version = VERSION_BY_LABEL, .undoable = true, .enforced = true});
    AWAIT(world, MINUTE_MS, latest(world) && steps(world, STEP_FAILED) == 1);
    return host;
}

static void a_label_hides_no_drained_host(struct world *world)
{
    struct machine *host = fail_while_drained_by_label(world);
    operator_label(world, host, VERSION_LABEL, "1");
    world_run(world, SECOND_MS);
    THROUGHOUT(world, 2 * MINUTE_MS, alarms_active(world, ALARM_ROLLOUT_FAILED) == 1);
    careful_steer(world, "retry");
    AWAIT(world, MINUTE_MS, !host->drained);
    story_close(world);
}

/* The host is locked while its label goes to a third version, and then back to the first. */
static void a_label_keeps_the_hook_that_is_owed(struct world *world)
{
    struct machine *host = fail_while_drained_by_label(world);
    operator_lock(world, host, true);
    label_each(world, 3, 5 * SECOND_MS);
    label_each(world, 1, 5 * SECOND_MS);
    operator_lock(world, host, false);
    AWAIT(world, MINUTE_MS, !host->drained);
    story_close(world);
}

/* The only worker matches the spec, and then a label brings all the others under it. */
static void a_wider_selection_is_a_new_spec(struct world *world)
{
    struct machine *worker = careful_open(world, 4, 1, "{}");
    operator_label(world, worker, "role", "worker");
    machine_install(world, worker, MOTD, 0, GOOD);
    operator_set_check(
        world, MOTD,
        (struct wish){.version = GOOD, .undoable = true, .enforced = true, .workers_only = true});
    AWAIT(world, MINUTE_MS, latest(world) && latest(world)->stored.proven);
    EACH_MACHINE(host, world)
        operator_label(world, host, "role", "worker");
    THROUGHOUT(world, SOAK_MS, fixes_started(world) <= 1);
    AWAIT(world, MINUTE_MS, hosts_with(world, GOOD) == 4);
    story_close(world);
}

static size_t hosts_harmed(const struct world *world)
{
    size_t count = 0;
    EACH_MACHINE(host, world)
        count += host->was_harmed;
    return count;
}

/* The labels change all at once, or one host at a time and slowly. */
static void a_label_is_a_new_spec(struct world *world)
{
    static const int64_t gaps_ms[] = {0, 3 * SECOND_MS, 2 * MINUTE_MS};
    careful_open(world, 4, 1, "{}");
    label_each(world, 1, 0);
    operator_set_check(
        world, FIRMWARE,
        (struct wish){.version = VERSION_BY_LABEL, .undoable = true, .enforced = true});
    world_run(world, 5 * SECOND_MS);
    label_each(world, VERSION_WITH(FLAW_CLOSES_GATE_LATER), gaps_ms[world->run.seed % 3]);
    THROUGHOUT(world, 5 * MINUTE_MS, hosts_harmed(world) <= 1);
    EXPECT(world, hosts_harmed(world) == 1);
    label_each(world, GOOD, 0);
    AWAIT(world, 3 * MINUTE_MS, subclouds_with(world, FIRMWARE, STATUS_IN_SYNC) == 4);
    EXPECT(world, rollouts_made(world) == 1);
    story_close(world);
}

static void a_host_keeps_drifting(struct world *world)
{
    struct machine *host = careful_open(world, 2, 1, "{}");
    enforce(world, 1);
    for (int drifts = 0; drifts < RECURRING_FIXES; drifts++) {
        machine_install(world, host, MOTD, 0, 3);
        AWAIT(world, HEALS_WITHIN_MS, hosts_with(world, 1) == 2);
        world_run(world, MINUTE_MS);
    }
    machine_install(world, host, MOTD, 0, 3);
    THROUGHOUT(world, 5 * MINUTE_MS, fixes_started(world) == RECURRING_FIXES);
    EXPECT(world, alarms_active(world, ALARM_DRIFT_RECURRING) == 1 && rollouts_made(world) == 1);
    careful_steer(world, "retry");
    AWAIT(world, MINUTE_MS,
          hosts_with(world, 1) == 2 && alarms_active(world, ALARM_DRIFT_RECURRING) == 0);
    story_close(world);
}

static void an_outage_stops_no_healing(struct world *world)
{
    struct machine *host = careful_open(world, 2, 1, "{}");
    enforce(world, 1);
    machine_install(world, host, MOTD, 0, 3);
    await_touched(world);
    story_restart_controller(world, 2 * LEASE_MS);
    AWAIT(world, 3 * MINUTE_MS, has_run(host, "motd motd") && latest_is(world, ROLLOUT_COMPLETE));
    story_close(world);
}

/* No audit of the host comes to remind enforcement of it, as its drift is watched. */
static void a_lapsed_host_heals_once_the_spec_is_proven_again(struct world *world)
{
    struct machine *host = careful_open(world, 4, 1, "{}");
    host->agent.keeps_no_probes = false;
    host->agent.prober.watches_all = true;
    label_each(world, 1, 0);
    operator_set_check(
        world, FIRMWARE,
        (struct wish){.version = VERSION_BY_LABEL, .undoable = true, .enforced = true});
    world_run(world, 10 * SECOND_MS);
    machine_install(world, host, FIRMWARE, 0, 3);
    await_touched(world);
    machine_power_off(world, host);
    story_restart_controller(world, 2 * LEASE_MS);
    world_run(world, 3 * MINUTE_MS);

    operator_label(world, world->machines[1], VERSION_LABEL, "2");
    world_run(world, SECOND_MS);
    machine_power_on(world, host);
    AWAIT(world, 5 * MINUTE_MS, subclouds_with(world, FIRMWARE, STATUS_IN_SYNC) == 4);
}

const struct scenario enforce_stories[] = {
    {"lapse-then-label", a_lapsed_host_heals_once_the_spec_is_proven_again, .seeds = 5},
    {"proven-by-match", a_matched_spec_heals_at_once, .seeds = 1},
    {"proven-by-waves", a_proven_spec_survives_a_failure, .seeds = 1},
    {"bad-spec", a_bad_spec_does_not_walk_the_fleet, .seeds = 2},
    {"lone-failure", a_lone_failure_proves_nothing, .seeds = 1},
    {"aborted-at-gate", an_abort_at_a_closed_gate_proves_nothing, .seeds = 1},
    {"stopped-by-operator", an_operator_stops_enforcement, .seeds = 3},
    {"stopped-by-rollout", a_stopped_rollout_stops_enforcement, .seeds = 2},
    {"old-spec-undone", undoing_an_old_spec_pauses_nothing, .seeds = 1},
    {"inherited-stop", a_stop_outlives_its_rollout, .seeds = 1},
    {"undo-of-same-spec", enforcement_does_not_reverse_an_undo, .seeds = 2},
    {"old-stop", a_stop_outlives_the_routine_rollouts, .seeds = 1},
    {"corrected-set", a_corrected_set_is_not_held_back, .seeds = 1},
    {"inherited-failure", a_failure_outlives_its_rollout, .seeds = 1},
    {"drained-and-superseded", a_new_spec_hides_no_drained_host, .seeds = 3},
    {"drained-and-relabelled", a_label_hides_no_drained_host, .seeds = 1},
    {"hook-owed-by-label", a_label_keeps_the_hook_that_is_owed, .seeds = 1},
    {"wider-selection", a_wider_selection_is_a_new_spec, .seeds = 1},
    {"label-change", a_label_is_a_new_spec, .seeds = 3},
    {"recurring-drift", a_host_keeps_drifting, .seeds = 1},
    {"healing-in-outage", an_outage_stops_no_healing, .seeds = 1},
    {0},
};
