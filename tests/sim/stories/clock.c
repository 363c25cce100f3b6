/* Certificates that fall due, and a controller whose wall clock is set. */
#include "stories/story.h"

#include "core/model/state.h"

static size_t certificates_issued(const struct world *world)
{
    size_t issues = 0;
    EACH_MACHINE(host, world)
        issues += host->certificate.issues;
    return issues;
}

static bool certificates_are_valid(const struct world *world)
{
    EACH_MACHINE(host, world) {
        if (!certificate_is_valid(world, &host->certificate))
            return false;
    }
    return true;
}

static void open_with_certificates(struct world *world, size_t sites)
{
    story_open_fleet(world, sites, 1, (struct rhythm){0});
    operator_issue_certificates(world);
    AWAIT(world, MINUTE_MS, subclouds_with(world, CERTIFICATE, STATUS_IN_SYNC) == sites);
    AWAIT(world, MINUTE_MS, controller_is_saved(world));
}

static void certificates_are_renewed(struct world *world)
{
    open_with_certificates(world, 3);
    size_t raised = alarms_raised(world);
    for (int restarts = 0; restarts < 5; restarts++) {
        THROUGHOUT(world, world_between(world, 1, CERTIFICATE_LIFETIME_MS),
                   certificates_are_valid(world));
        AWAIT(world, MINUTE_MS, controller_is_saved(world));
        story_restart_controller(world, SECOND_MS);
    }
    EXPECT(world, alarms_raised(world) == raised);
    story_close(world);
}

/* The end is stored a commit later, which a slow store makes easy to see. */
static void a_renewal_is_routine_as_soon_as_it_is_complete(struct world *world)
{
    open_with_certificates(world, 1);
    world->store.delay_ms = SECOND_MS;
    AWAIT(world, CERTIFICATE_LIFETIME_MS, latest_is(world, ROLLOUT_RUNNING));
    EXPECT(world, !rollout_is_routine(latest(world)));
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, rollout_is_routine(latest(world)));
    story_close(world);
}

/* The seed picks the step, the size of the fleet, and whether the controller runs meanwhile. */
static void the_controllers_clock_is_set(struct world *world)
{
    static const int64_t aheads_ms[] = {DAY_MS, -DAY_MS, 100 * DAY_MS};
    size_t sites = (size_t)world_between(world, 1, 4);
    open_with_certificates(world, sites);
    size_t raised = alarms_raised(world);
    uint64_t first_seq = event_log_at(&world->controller.core->events, 0)->seq;

    bool while_down = world_chance(world, 50);
    if (while_down) {
        controller_kill(world);
        world_run(world, world_between(world, 0, 70 * SECOND_MS));
    }
    controller_set_clock(world, aheads_ms[world->run.seed % ARRAY_LEN(aheads_ms)]);
    controller_start(world);
    AWAIT(world, 30 * SECOND_MS, alarms_active(world, ALARM_CONTROLLER_CLOCK) == 1);
    world_run(world, 20 * SECOND_MS);
    story_restart_controller(world, SECOND_MS);
    THROUGHOUT(world, 2 * MINUTE_MS, certificates_issued(world) == sites);
    EXPECT(world,
           alarms_raised(world) == raised + 1 && world->controller.core->fleet.alarms.count == 1);
    EXPECT(world, event_log_at(&world->controller.core->events, 0)->seq == first_seq);

    controller_set_clock(world, 0);
    THROUGHOUT(world, 2 * CERTIFICATE_LIFETIME_MS, certificates_are_valid(world));
    story_close(world);
}

/* What a first start stores by the wrong clock must not convince the second. */
static void no_agent_is_there_to_contradict_it(struct world *world)
{
    open_with_certificates(world, 3);
    uint64_t first_seq = event_log_at(&world->controller.core->events, 0)->seq;
    EACH_MACHINE(host, world)
        machine_power_off(world, host);
    controller_set_clock(world, 500 * DAY_MS);
    for (int starts = 0; starts < 2; starts++) {
        story_restart_controller(world, SECOND_MS);
        world_run(world, 90 * SECOND_MS);
    }
    machine_power_on(world, world->machines[0]);
    AWAIT(world, MINUTE_MS, alarms_active(world, ALARM_CONTROLLER_CLOCK) == 1);
    EXPECT(world, certificates_issued(world) == 3 &&
                      event_log_at(&world->controller.core->events, 0)->seq == first_seq);
    story_close(world);
}

/* Half of the hosts are not most of them. */
static void some_hosts_share_a_wrong_clock(struct world *world)
{
    open_with_certificates(world, 4);
    machine_set_clock(world, world->machines[0], DAY_MS);
    machine_set_clock(world, world->machines[1], DAY_MS);
    world_run(world, 5 * SECOND_MS);
    machine_power_off(world, world->machines[3]);
    world_run(world, 30 * SECOND_MS);
    machine_restart_agent(world, world->machines[0]);
    world_run(world, 30 * SECOND_MS);
    machine_power_on(world, world->machines[3]);
    THROUGHOUT(world, 2 * CERTIFICATE_LIFETIME_MS, certificates_are_valid(world));
    EXPECT(world, alarms_active(world, ALARM_CLOCK_SKEW) == 2 &&
                      world->tally.raised[ALARM_CONTROLLER_CLOCK] == 0);
    story_close(world);
}

/* The second host must wait for the first one's fix, and then for the whole delay. */
static void a_restart_with_another_clock_hurries_nothing(struct world *world)
{
    story_open_fleet(world, 1, 2, (struct rhythm){0});
    struct machine *first = world->machines[0], *second = world->machines[1];
    first->fixer.takes_ms = 25 * SECOND_MS;
    operator_set_check(world, MOTD, (struct wish){.version = 2});
    operator_start_rollout(
        world, json_pack("{s[s] si ss}", "checks", "motd", "max_failures", 1, "delay", "2m"));
    AWAIT(world, MINUTE_MS, first->fixer.running);
    controller_set_clock(world, DAY_MS);
    story_restart_controller(world, SECOND_MS);
    AWAIT(world, MINUTE_MS, steps(world, STEP_COMPLETE) == 1);

    controller_set_clock(world, 2 * DAY_MS);
    story_restart_controller(world, SECOND_MS);
    AWAIT(world, 3 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, second->fixer.started_ms >= first->fixer.ended_ms + 2 * MINUTE_MS);
    story_close(world);
}

const struct scenario clock_stories[] = {
    {"renewals", certificates_are_renewed, .seeds = 10},
    {"renewal-routine", a_renewal_is_routine_as_soon_as_it_is_complete, .seeds = 5},
    {"clock-step", the_controllers_clock_is_set, .seeds = 24},
    {"clock-unwitnessed", no_agent_is_there_to_contradict_it, .seeds = 1},
    {"clock-minority", some_hosts_share_a_wrong_clock, .seeds = 1},
    {"clock-restart", a_restart_with_another_clock_hurries_nothing, .seeds = 1},
    {0},
};
