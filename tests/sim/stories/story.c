#include "stories/story.h"

#include <stdlib.h>
#include <string.h>

#include "core/model/state.h"
#include "core/rollout/step_detail.h"

#define WAIT_STEP_MS 100

void story_wait(struct world *world, int64_t until_ms, const char *condition)
{
    REQUIRE(world, world->now_ms < until_ms, "waited in vain until %s", condition);
    world_run(world, min_ms(WAIT_STEP_MS, until_ms - world->now_ms));
}

const struct totals *totals(const struct world *world)
{
    return &world->controller.core->fleet.totals;
}

size_t subclouds_with(const struct world *world, enum subject subject, enum status status)
{
    const struct check *check =
        index_find(&world->controller.core->fleet.checks, subject_names[subject]);
    return check ? check->subclouds[status] : 0;
}

enum availability availability(const struct machine *host)
{
    return host->witness.availability;
}

size_t alarms_active(const struct world *world, enum alarm_code code)
{
    size_t count = 0;
    INDEX_FOREACH(const struct alarm, alarm, &world->controller.core->fleet.alarms)
        count += alarm->type == &alarm_types[code];
    return count;
}

const struct rollout *latest(const struct world *world)
{
    return index_last(&world->controller.core->rollouts.all);
}

bool latest_is(const struct world *world, enum rollout_state state)
{
    return controller_is_serving(world) && latest(world) && latest(world)->state == state;
}

size_t steps(const struct world *world, enum step_state state)
{
    return latest(world)->counts[state];
}

size_t fixes_started(const struct world *world)
{
    size_t starts = 0;
    EACH_MACHINE(host, world)
        starts += host->fixer.starts;
    return starts;
}

static size_t sum(const size_t counts[ALARM_CODE_COUNT])
{
    size_t total = 0;
    for (size_t code = 0; code < ALARM_CODE_COUNT; code++)
        total += counts[code];
    return total;
}

size_t alarms_raised(const struct world *world)
{
    return sum(world->tally.raised);
}

size_t alarms_cleared(const struct world *world)
{
    return sum(world->tally.cleared);
}

void story_await_answers(struct world *world)
{
    AWAIT(world, MINUTE_MS, world->operator_state.waiting == 0);
}

void story_restart_controller(struct world *world, int64_t down_ms)
{
    controller_kill(world);
    world_run(world, down_ms);
    controller_start(world);
    AWAIT(world, MINUTE_MS, controller_is_serving(world));
}

static bool host_is_well(const struct world *world, const struct machine *host)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const struct pair *pair = &host->witness.pairs[subject];
        if (pair->audit && witness_status(world, host, pair) != STATUS_IN_SYNC)
            return false;
    }
    return availability(host) == AVAILABILITY_AVAILABLE && host->witness.reachable;
}

static bool all_is_well(const struct world *world)
{
    EACH_MACHINE(host, world) {
        if (host == host->original && !host_is_well(world, host))
            return false;
    }
    const struct fleet *fleet = &world->controller.core->fleet;
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        if (check->subclouds[STATUS_UNKNOWN] || check->subclouds[STATUS_OUT_OF_SYNC])
            return false;
    }
    return fleet->totals.online == fleet->subclouds.count && fleet->alarms.count == 0 &&
           controller_is_saved(world);
}

void story_open(struct world *world, struct rhythm rhythm)
{
    story_restart_controller(world, 0);
    operator_set_group(world, DEFAULT_GROUP, rhythm);
    story_await_answers(world);
    EACH_MACHINE(machine, world) {
        machine_power_on(world, machine);
        machine->witness.sound = true;
    }
    AWAIT(world, MINUTE_MS, !world->controller.core->awake.in_grace && all_is_well(world));
}

void story_open_fleet(struct world *world, size_t sites, size_t machines, struct rhythm rhythm)
{
    for (size_t i = 0; i < sites; i++)
        site_build(world, machines);
    story_open(world, rhythm);
}

void story_add_check(struct world *world, enum subject subject, struct wish wish)
{
    operator_set_check(world, subject, wish);
    AWAIT(world, MINUTE_MS, subclouds_with(world, subject, STATUS_IN_SYNC) == world->sites.count);
}

static void mend_controller(struct world *world)
{
    world->store.fail_percent = world->store.doubt_percent = 0;
    world->store.delay_ms = 0;
    controller_set_clock(world, 0);
    world_run(world, max_ms(world->controller.resume_ms - world->now_ms, 0));
    AWAIT(world, MINUTE_MS, !world->controller.stopping || !world->controller.core);
    controller_start(world);
    AWAIT(world, MINUTE_MS, controller_is_serving(world) && controller_is_saved(world));
}

static void mend_declarations(struct world *world)
{
    INDEX_FOREACH(struct site, site, &world->sites) {
        if (!site->declared.fixable)
            operator_set_site(world, site, "management", NULL);
        INDEX_FOREACH(struct machine, host, &site->machines) {
            if (!host->declared.host)
                operator_join(world, host);
            if (host->declared.locked)
                operator_lock(world, host, false);
            if (!host->declared.version && (world->declared.wishes[FIRMWARE].version < 0 ||
                                            world->declared.wishes[KUBE].version < 0))
                operator_label(world, host, VERSION_LABEL, "1");
        }
    }
    story_await_answers(world);
}

static void end_faults_of(struct world *world, struct machine *machine)
{
    machine_set_weather(world, machine, FAIR);
    machine_set_clock(world, machine, 0);
    machine->fixer.manner = FIX_WORKS;
    machine->fixer.side_effect = HARMS_NOTHING;
    machine->fixer.disk_is_full = machine->fixer.hooks_fail = machine->fixer.undo_fails = false;
    machine_power_on(world, machine);
    if (machine->agent.is_old)
        machine_upgrade_agent(world, machine);
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        machine->things[subject].manner = PROBE_WORKS;
        machine->things[subject].takes_ms = 0;
    }
}

static void mend_things(struct world *world, struct machine *machine)
{
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const struct wish *wish = &machine->witness.pairs[subject].wish;
        if (wish->version)
            machine_install(world, machine, subject, wish->place, wish->version);
    }
}

/* Those of a check that is gone are deleted behind, so only now can none be left. */
static void check_stored_facts(struct world *world)
{
    size_t stored = 0, audits = 0;
    INDEX_FOREACH(const struct entry, record, &world->store.records)
        stored += strstr(record->name, "/facts/") != NULL;
    INDEX_FOREACH(const struct subcloud, subcloud, &world->controller.core->fleet.subclouds) {
        audits += subcloud->target.audits.count;
        INDEX_FOREACH(const struct host, host, &subcloud->hosts)
            audits += host->target.audits.count;
    }
    REQUIRE(world, stored == audits, "the store has facts of %zu audits, not %zu", stored, audits);
}

static void trace_leftovers(struct world *world)
{
    EACH_MACHINE(host, world) {
        if (host == host->original && !host_is_well(world, host))
            world_trace(world, "%s: is still not well", host->title);
    }
    INDEX_FOREACH(const struct alarm, alarm, &world->controller.core->fleet.alarms)
        world_trace(world, "%s: is still active", alarm->key);
}

void story_end_faults(struct world *world)
{
    world_trace(world, "the faults stop");
    mend_controller(world);
    EACH_MACHINE(machine, world) {
        if (machine == machine->original)
            end_faults_of(world, machine);
        else
            machine_retire(world, machine);
    }
    INDEX_FOREACH(struct polled_site, site, &world->polled) {
        polled_set_down(world, site, false);
        site->manner = FIX_WORKS;
    }
    AWAIT(world, CONVERGE_MAX_MS,
          alarms_active(world, ALARM_CONTROLLER_CLOCK) == 0); /* Or none joins. */
    mend_declarations(world);
}

static void mend_machines(struct world *world)
{
    EACH_MACHINE(machine, world) {
        if (machine != machine->original)
            continue;
        end_faults_of(world, machine);
        mend_things(world, machine);
    }
    const struct check *release =
        index_find(&world->controller.core->fleet.checks, subject_names[RELEASE]);
    INDEX_FOREACH(struct polled_site, site, &world->polled) {
        if (release)
            site->version = (int)strtol(json_get_text(release->spec.json, "version"), NULL, 10);
    }
}

static bool fixes_have_ended(const struct world *world)
{
    EACH_MACHINE(machine, world) {
        if (machine == machine->original &&
            (machine->fixer.running || lease_is_unsettled(&machine->lease)))
            return false;
    }
    INDEX_FOREACH(const struct polled_site, site, &world->polled) {
        if (site->running)
            return false;
    }
    return world->controller.core->rollouts.live.count == 0;
}

/* Whether it waits for what no time will bring: a host to spare, or one that has failed. An
 * automatic fix that is aborted would only start again. */
static bool is_stuck(const struct rollout *rollout)
{
    if (rollout->state != ROLLOUT_RUNNING ||
        (rollout_is_automatic(rollout) && !rollout->stored.enforces))
        return false;
    if (rollout->held || rollout->under_way > 0)
        return rollout->held;
    bool has_fallen_out = rollout->counts[STEP_FAILED] + rollout->counts[STEP_UNDONE] > 0;
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            bool lacks_means = step->blocker == BLOCKER_SPOKEN_FOR ||
                               step->blocker == BLOCKER_MIN_AVAILABLE ||
                               step->blocker == BLOCKER_POLLED || step->blocker == BLOCKER_NO_GATE;
            if (step->state == STEP_DEFERRED &&
                (lacks_means || (has_fallen_out && step->blocker == BLOCKER_BARRIER_STUCK)))
                return true;
        }
    }
    return false;
}

/* Resume whatever pauses, and abort what cannot go on or has failed. */
static void nudge_rollouts(struct world *world)
{
    const struct core *core = world->controller.core;
    INDEX_FOREACH(const struct rollout, rollout, &core->rollouts.all) {
        bool has_checks = true;
        for (size_t i = 0; i < rollout->task_count; i++)
            has_checks &= index_find(&core->fleet.checks, rollout->tasks[i].check) != NULL;
        if (rollout->state == ROLLOUT_PAUSED && has_checks && world_chance(world, 90))
            operator_steer_rollout(world, rollout, "resume");
        else if (rollout->state == ROLLOUT_PAUSED || rollout->state == ROLLOUT_FAILED ||
                 is_stuck(rollout) ||
                 (rollout->stored.aborted && rollout_has_open_failures(rollout)))
            operator_steer_rollout(world, rollout, "abort");
    }
    story_await_answers(world);
}

void story_abort_what_waits(struct world *world)
{
    INDEX_FOREACH(const struct rollout, rollout, &world->controller.core->rollouts.live) {
        if (rollout->state == ROLLOUT_PAUSED || rollout->held || rollout->counts[STEP_DEFERRED])
            operator_steer_rollout(world, rollout, "abort");
    }
}

static void trace_steps(struct world *world, const struct rollout *rollout)
{
    INDEX_FOREACH(const struct lane, lane, &rollout->lanes) {
        INDEX_FOREACH(const struct step, step, &lane->steps) {
            char *detail = step_detail(world->controller.core, step);
            world_trace(world, "  %s: is %s: %s", step->label, step_state_names[step->state],
                        detail ? detail : "");
            free(detail);
        }
    }
}

void story_give_up(struct world *world, const char *complaint)
{
    INDEX_FOREACH(const struct rollout, rollout, &world->controller.core->rollouts.all) {
        if (rollout->state == ROLLOUT_COMPLETE)
            continue;
        json_t *json = rollout_json(world->controller.core, rollout);
        world_trace(world, "rollout %s: is %s, and waits for %s", rollout_id(rollout),
                    rollout_state_names[rollout->state],
                    json_get_text_or(json, "waiting_for", "nothing"));
        json_decref(json);
        trace_steps(world, rollout);
    }
    world_fail(world, "%s", complaint);
}

/* Every rollout must come to an end, each step in the time of a fix that hangs. */
static void end_rollouts(struct world *world)
{
    int64_t steps = (int64_t)((world->machine_count + world->polled.count) *
                              world->controller.core->rollouts.live.count);
    int64_t until_ms = world->now_ms + CONVERGE_MAX_MS + steps * 2 * FIX_TIMEOUT_MS;
    for (nudge_rollouts(world); !fixes_have_ended(world); nudge_rollouts(world)) {
        if (world->now_ms >= until_ms)
            story_give_up(world, "a rollout has not ended");
        story_wait(world, until_ms, "every rollout has ended");
    }
    nudge_rollouts(world);
}

void story_close(struct world *world)
{
    flaws_mend(world);
    story_end_faults(world);
    mend_machines(world);
    end_rollouts(world);
    mend_machines(world); /* A fix that was under way may have undone the mending. */
    for (int64_t until_ms = world->now_ms + CONVERGE_MAX_MS; !all_is_well(world);) {
        if (world->now_ms >= until_ms)
            trace_leftovers(world);
        story_wait(world, until_ms, "all is well");
    }
    check_stored_facts(world);
}
