/* Runs in which one change, good or bad, goes through a careful policy amid faults of every kind.
 * The fleets are small and their pulses slow, so that ten thousand seeds are cheap. */
#include "stories/faults.h"

#include "core/model/state.h"
#include "core/rollout/rival.h"

#define GOOD_VERSION 3
#define STRIKES_MAX 24
#define SETTLE_MAX_MS (15 * MINUTE_MS)

/* After this long, a step that is still under way in a paused rollout waits for the operator. */
#define PATIENCE_MS (3 * MINUTE_MS)

struct change_plan {
    enum flaw flaw;
    enum subject subject;
    int version;
    struct wish wish; /* It may take the version from a label. */
    json_t *policy;
    enum fault_range faults;
};

static void open_fleet(struct world *world)
{
    int64_t sites = world_between(world, 1, 4);
    int64_t hosts = sites == 1 ? world_between(world, 3, 4) : world_between(world, 1, 2);
    for (int64_t i = 0; i < sites; i++)
        site_build(world, (size_t)hosts);
    for (int64_t count = world_chance(world, 10) ? 2 : 0; count > 0; count--)
        polled_build(world);
    EACH_MACHINE(machine, world) {
        machine->agent.is_old = world_chance(world, 3);
        machine->fixer.disk_is_full = world_chance(world, 3);
        machine->fixer.takes_ms = any_duration_ms(world, 10 * SECOND_MS);
    }
    story_open(world, (struct rhythm){.period_ms = 5 * SECOND_MS});
    operator_set_check(world, GATE, (struct wish){.version = 1, .undoable = true});
}

/* The policy has whatever it takes to notice the flaw, and its subclouds can meet it. */
static json_t *draw_policy(struct world *world, enum flaw flaw)
{
    json_t *policy = any_policy(world);
    int64_t spare_hosts = (int64_t)world->machines[0]->site->machines.count - 1;
    if (flaw == FLAW_BLOCKS_DIALS)
        json_put_flag(policy, "undo", true);
    if (flaw == FLAW_CLOSES_GATE_LATER)
        json_put_text(policy, "soak", duration_text(FLAW_SHOWS_AFTER_MS).text);
    json_put_int(policy, "min_available",
                 world_chance(world, 60) ? world_between(world, 0, spare_hosts) : 0);
    return policy;
}

static struct change_plan draw_plan(struct world *world)
{
    static const char *const reboots[] = {NULL, NULL, NULL, NULL, "true", "if-needed"};
    struct change_plan plan = {.subject = world_chance(world, 60) ? MOTD : FIRMWARE};
    plan.flaw =
        world_chance(world, 30) ? FLAW_NONE : (enum flaw)world_between(world, 1, FLAW_COUNT - 1);
    plan.policy = draw_policy(world, plan.flaw);
    plan.faults = world_chance(world, 30) ? FAULTS_OF_SPECS : FAULTS_OF_THE_FLEET;
    plan.wish.version = plan.flaw ? VERSION_WITH(plan.flaw) : GOOD_VERSION;
    plan.version = plan.wish.version;
    if (plan.subject == FIRMWARE && world_chance(world, 50))
        plan.wish.version = VERSION_BY_LABEL;
    plan.wish.undoable = true;
    plan.wish.enforced = world_chance(world, 40);
    plan.wish.phased = !json_object_get(plan.policy, "before") && world_chance(world, 15);
    plan.wish.reboot = PICK(world, reboots);
    return plan;
}

static void label_all(struct world *world, int version)
{
    EACH_MACHINE(host, world) {
        if (host == host->original)
            operator_label(world, host, VERSION_LABEL, count_text((uint64_t)version).text);
    }
    story_await_answers(world);
}

/* A change of labels comes to a check that every host matches, and so has been proven. */
static void declare(struct world *world, const struct change_plan *plan)
{
    bool by_label = plan->wish.version == VERSION_BY_LABEL;
    if (by_label)
        label_all(world, 1);
    operator_set_policy(world, POLICY, json_incref(plan->policy));
    operator_set_check(world, plan->subject, plan->wish);
    story_await_answers(world);
    if (!by_label)
        return;
    world_run(world, 2 * SECOND_MS);
    label_all(world, plan->version);
}

static void start(struct world *world, const struct change_plan *plan)
{
    json_t *checks = json_pack("[s]", subject_names[plan->subject]);
    if (world->operator_state.wishes[OPENSSL].version)
        json_array_append_new(checks, json_string(subject_names[OPENSSL]));
    operator_start_rollout(world, json_pack("{so ss}", "checks", checks, "policy", POLICY));
}

/* Sometimes a second check is part of the change, or has a rollout of its own beside it. */
static void make_change(struct world *world, const struct change_plan *plan)
{
    bool has_second = world_chance(world, 35);
    if (has_second)
        operator_set_check(world, OPENSSL,
                           (struct wish){.version = GOOD_VERSION, .undoable = true});
    declare(world, plan);
    if (has_second && world_chance(world, 50))
        operator_start_rollout(
            world, json_pack("{s[s] ss}", "checks", subject_names[OPENSSL], "policy", POLICY));
    if (!plan->wish.enforced || world_chance(world, 10))
        start(world, plan);
    if (world->polled.count == 0)
        return;
    operator_set_release(world, 2);
    operator_start_rollout(world, json_pack("{s[s] s[s] ss}", "checks", subject_names[RELEASE],
                                            "waves", "1", "soak", "10s"));
}

/* Whether nothing is under way, by the store and by the machines. */
static bool has_settled(const struct world *world)
{
    EACH_MACHINE(machine, world) {
        if (machine == machine->original &&
            (machine->fixer.running || lease_is_unsettled(&machine->lease)))
            return false;
    }
    INDEX_FOREACH(const struct noted_rollout, rollout, &world->ledger.rollouts) {
        EACH_NOTED_STEP(step, rollout)
        {
            if (record_is(step->record, "running") || record_is(step->record, "soaking"))
                return false;
        }
    }
    return controller_is_saved(world);
}

/* Every touched host must leave its trial, with no help but for an operator's own pause. */
static void await_settled(struct world *world)
{
    int64_t began_ms = world->now_ms;
    for (int64_t quiet_ms = began_ms; world->now_ms - quiet_ms < 3 * SECOND_MS;) {
        world_run(world, SECOND_MS);
        if (has_settled(world))
            continue;
        quiet_ms = world->now_ms;
        if (world->now_ms - began_ms >= SETTLE_MAX_MS)
            story_give_up(world, "a host is still on trial, long after the faults have stopped");
        if ((world->now_ms - began_ms) % PATIENCE_MS == 0)
            story_abort_what_waits(world);
    }
}

/* A host with a lease has kept its change or put it back, or else its step has failed. */
static void check_each_host_is_accounted_for(struct world *world)
{
    EACH_MACHINE(host, world) {
        INDEX_FOREACH(const struct saved_step, saved, &host->saved_steps) {
            const struct noted_step *step = ledger_step_of_trial(world, saved->id);
            if (!step || !saved->leased || host->original->was_cloned ||
                record_is(step->record, "skipped"))
                continue;
            REQUIRE(world,
                    saved->kept || saved->undone || record_is_failure(step->record) ||
                        record_is(step->record, "pending"),
                    "rule 5: %s is neither kept, undone nor failed", host->title);
        }
    }
}

/* What the change may reach: a first wave for each rollout of it, and for each time that an
 * operator has overruled one. A host that was deleted has given its place to another. */
static size_t count_places_allowed(const struct world *world, const struct change_plan *plan)
{
    size_t places = world->sites.count > 1 ? world->sites.count : world->machine_count;
    size_t allowed = 0;
    INDEX_FOREACH(const struct noted_rollout, rollout, &world->ledger.rollouts) {
        const json_t *first = json_array_get(json_object_get(rollout->record, "waves"), 0);
        if (!json_list_has(json_object_get(rollout->record, "checks"),
                           subject_names[plan->subject]))
            continue;
        allowed += (1 + rollout->round) * share_rounded_up(share_decode(first), places);
        EACH_NOTED_STEP(step, rollout)
        allowed += step->was_deleted;
    }
    return allowed;
}

/* The promise itself, by the machines alone. */
static void check_reach(struct world *world, const struct change_plan *plan)
{
    size_t hosts = 0, sites = 0;
    EACH_MACHINE(host, world) {
        if (host->kept_what_it_had_lost)
            return;
    }
    INDEX_FOREACH(const struct site, site, &world->sites) {
        size_t before = hosts;
        INDEX_FOREACH(const struct machine, host, &site->machines)
            hosts += host->was_harmed;

        sites += hosts > before;
    }
    size_t reached = world->sites.count > 1 ? sites : hosts;
    size_t allowed = count_places_allowed(world, plan);
    REQUIRE(world, reached <= allowed, "rule 5: a bad change has reached %zu places, not just %zu",
            reached, allowed);
    if (reached > 0)
        coverage_note(world, SEEN_BAD_CHANGE_STOPPED);
}

static bool is_everywhere(const struct world *world, const struct change_plan *plan)
{
    EACH_MACHINE(host, world) {
        if (host == host->original && host->things[plan->subject].versions[0] != GOOD_VERSION)
            return false;
    }
    const struct rollouts *rollouts = &world->controller.core->rollouts;
    INDEX_FOREACH(const struct rollout, rollout, &rollouts->live) {
        if (rollout->state <= ROLLOUT_PAUSED)
            return false;
    }
    return has_settled(world);
}

/* A probe that hung is pending until its timeout, and a clone is remembered for minutes. */
static bool faults_have_faded(const struct world *world)
{
    EACH_MACHINE(host, world) {
        if (host == host->original && host->witness.connection != host->agent.connection)
            return false;
    }
    return world->controller.core->audits_pending == 0 &&
           alarms_active(world, ALARM_DUPLICATE_IDENTITY) == 0 &&
           subclouds_with(world, GATE, STATUS_IN_SYNC) == world->sites.count;
}

static void open_gates(struct world *world)
{
    EACH_MACHINE(host, world) {
        machine_install(world, host, GATE, 0, 1);
        operator_audit(world, host->original, GATE);
    }
    AWAIT(world, 2 * CONVERGE_MAX_MS, faults_have_faded(world));
}

/* The operator clears up, and visits the hosts that a bad change has left broken. */
static void clear_up(struct world *world)
{
    const struct rollouts *rollouts = &world->controller.core->rollouts;
    flaws_mend(world);
    INDEX_FOREACH(const struct rollout, rollout, &rollouts->all) {
        if (rollout->state != ROLLOUT_COMPLETE)
            operator_steer_rollout(world, rollout, "abort");
    }
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        world->operator_state.wishes[subject] = (struct wish){0};
    operator_set_check(world, GATE, (struct wish){.version = 1, .interval_ms = 20 * SECOND_MS});
    story_await_answers(world);
    await_settled(world);
    EACH_MACHINE(host, world)
        host->drained = false;
    open_gates(world);
}

static bool any_rollout_is_open(const struct world *world)
{
    INDEX_FOREACH(const struct rollout, rollout, &world->controller.core->rollouts.all) {
        if (rollout->state != ROLLOUT_COMPLETE && rollout->state != ROLLOUT_ABORTED &&
            !rollout->held)
            return true;
    }
    return false;
}

/* An undo may be refused for good, and `retry` leaves alone what an operator has undone. So those
 * rollouts are given up. */
static void retry_what_has_stopped(struct world *world)
{
    INDEX_FOREACH(const struct rollout, rollout, &world->controller.core->rollouts.all) {
        bool is_aborted = rollout->state == ROLLOUT_ABORTED;
        if (rollout->state == ROLLOUT_COMPLETE ||
            (is_aborted && !rollout_has_open_failures(rollout)))
            continue;
        if (is_aborted || rollout->stored.undoes ||
            (rollout->stored.undone_by && !rollout->stored.enforces))
            operator_steer_rollout(world, rollout, "abort");
        else
            operator_steer_rollout(
                world, rollout, rollout->failures || rollout->stored.enforces ? "retry" : "resume");
    }
    story_await_answers(world);
}

/* Once the faults have stopped, `retry` is all that the rollouts of a good change need. No audit
 * can call a phase off, so there the first retry only finds out which check has to start again. */
static void see_good_change_through(struct world *world, const struct change_plan *plan)
{
    open_gates(world);
    for (int retries = plan->wish.phased ? 2 : 1; retries > 0; retries--) {
        await_settled(world);
        retry_what_has_stopped(world);
    }
    for (int64_t until_ms = world->now_ms + SETTLE_MAX_MS; any_rollout_is_open(world);) {
        if (world->now_ms >= until_ms)
            story_give_up(world, "a good change is not complete after its retry");
        world_run(world, SECOND_MS);
    }
}

/* Enforcement leaves a host out of sync only for a reason that is stored. */
static bool drift_is_healed(const struct world *world, const struct change_plan *plan)
{
    const struct rollout *standing = index_last(&world->controller.core->rollouts.standing);
    if (standing->stored.aborted || standing->held)
        return true;
    EACH_MACHINE(host, world) {
        const json_t *step =
            store_get(&world->store, ROLLOUT_KEY "/%s", standing->name, host->title);
        if (host == host->original && host->things[plan->subject].versions[0] != GOOD_VERSION &&
            !json_get_flag(step, "recurring") && !record_is(step, "undone"))
            return false;
    }
    return true;
}

/* Whether the same spec was stopped before, in the whole fleet or on a host. */
static bool inherits_a_stop(const struct world *world, const struct rollout *standing)
{
    INDEX_FOREACH(const struct lane, lane, &standing->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            if (step->state == STEP_DEFERRED && step_former_failure(world->controller.core, step))
                return true;
        }
    }
    return standing->held || (standing->stored.paused && !standing->failures);
}

/* Whatever went before, a good change now goes everywhere, with no failure and no more help. */
static void finish_with_good_change(struct world *world, struct change_plan *plan)
{
    clear_up(world);
    plan->wish.version = GOOD_VERSION;
    declare(world, plan);
    if (!plan->wish.enforced)
        start(world, plan);
    story_await_answers(world);
    int64_t until_ms = world->now_ms + SETTLE_MAX_MS;
    for (bool retried = false; !is_everywhere(world, plan); world_run(world, SECOND_MS)) {
        const struct rollout *standing = index_last(&world->controller.core->rollouts.standing);
        if (standing && !retried && inherits_a_stop(world, standing)) {
            operator_steer_rollout(world, standing, "retry");
            retried = true;
        }
        if (world->now_ms >= until_ms)
            story_give_up(world, "a good change has not gone everywhere");
    }
    coverage_note(world, SEEN_GOOD_CHANGE_COMPLETE);
}

/* Drift of a proven spec, amid faults again. */
static void drift(struct world *world, const struct change_plan *plan)
{
    EACH_MACHINE(host, world) {
        if (world_chance(world, 60))
            machine_install(world, host, plan->subject, 0, 1);
    }
    strike_often(world, plan->faults, world_between(world, 1, STRIKES_MAX / 2), 30 * SECOND_MS);
    story_end_faults(world);
    await_settled(world);
    check_each_host_is_accounted_for(world);
    if (plan->faults == FAULTS_OF_SPECS || plan->wish.version == VERSION_BY_LABEL)
        return;
    see_good_change_through(world, plan);
    for (int64_t until_ms = world->now_ms + SETTLE_MAX_MS; !drift_is_healed(world, plan);) {
        if (world->now_ms >= until_ms)
            story_give_up(world, "drift is not healed");
        world_run(world, SECOND_MS);
    }
}

static void one_change(struct world *world)
{
    open_fleet(world);
    struct change_plan plan = draw_plan(world);
    make_change(world, &plan);
    world_run(world, any_duration_ms(world, 30 * SECOND_MS));
    strike_often(world, plan.faults, world_between(world, 1, STRIKES_MAX), 30 * SECOND_MS);
    story_end_faults(world);
    await_settled(world);
    check_each_host_is_accounted_for(world);
    if (plan.flaw && plan.faults < FAULTS_OF_SPECS && plan.wish.version == plan.version)
        check_reach(world, &plan);
    if (!plan.flaw && plan.faults < FAULTS_OF_SPECS)
        see_good_change_through(world, &plan);
    if (!plan.flaw || world_chance(world, 10)) {
        finish_with_good_change(world, &plan);
        if (plan.wish.enforced)
            drift(world, &plan);
    }
    json_decref(plan.policy);
}

const struct scenario change_runs[] = {
    {"one-change", one_change, .seeds = 60, .seeds_per_sight = 100},
    {0},
};
