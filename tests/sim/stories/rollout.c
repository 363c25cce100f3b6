/* Stories about the order and the limits of a rollout's fixes (rule 4). */
#include "stories/story.h"

#define FIX_MS (2 * SECOND_MS)
#define DELAY_MS (5 * SECOND_MS)
#define STEP_OVERHEAD_MS 300 /* Two audits and two commits, in the simulated world. */

static size_t fixes_running(const struct world *world)
{
    size_t running = 0;
    EACH_MACHINE(host, world)
        running += host->fixer.running != NULL;
    return running;
}

/* A fleet in which every `stride`th host has fallen behind. */
static void open_behind(struct world *world, size_t sites, size_t hosts, size_t stride,
                        struct rhythm rhythm)
{
    story_open_fleet(world, sites, hosts, rhythm);
    story_add_check(world, OPENSSL, (struct wish){.version = 1});
    EACH_MACHINE(host, world) {
        host->fixer.takes_ms = FIX_MS;
        if (host->number % stride == 0)
            machine_install(world, host, OPENSSL, 0, 2);
    }
}

static void start(struct world *world, json_t *options)
{
    json_put(options, "checks", json_pack("[s]", subject_names[OPENSSL]));
    operator_start_rollout(world, options);
    story_await_answers(world);
    EXPECT(world, world->operator_state.refused == 0);
}

/* k restarts cost k restarts and k - 1 delays, however many hosts need nothing. */
static void incident_4(struct world *world)
{
    const size_t stride = 3;
    open_behind(world, 1, world->run.size, stride, (struct rhythm){0});
    int64_t behind = (int64_t)((world->run.size + stride - 1) / stride);
    start(world, json_pack("{ss}", "delay", duration_text(DELAY_MS).text));
    AWAIT(world, behind * (FIX_MS + STEP_OVERHEAD_MS) + (behind - 1) * DELAY_MS + SECOND_MS,
          latest_is(world, ROLLOUT_COMPLETE));

    int64_t ended_ms = 0;
    EACH_MACHINE(host, world) {
        EXPECT(world, host->fixer.starts == (host->number % stride == 0));
        if (host->fixer.starts) {
            EXPECT(world, host->fixer.started_ms >= ended_ms + DELAY_MS);
            ended_ms = host->fixer.ended_ms;
        }
    }
    EXPECT(world, subclouds_with(world, OPENSSL, STATUS_IN_SYNC) == 1);
    story_close(world);
}

/* The seed picks the moment, so that many seeds cover every point of a step. */
static void crash_mid_rollout(struct world *world)
{
    open_behind(world, 2, 2, 1, (struct rhythm){0});
    EACH_MACHINE(host, world)
        host->fixer.takes_ms = 50;
    start(world, json_pack("{ss}", "delay", "100ms"));
    while (!latest_is(world, ROLLOUT_COMPLETE) && world_chance(world, 70)) {
        world_run(world, world_between(world, 0, 400));
        story_restart_controller(world, world_between(world, 0, 3 * SECOND_MS));
        AWAIT(world, MINUTE_MS, totals(world)->online == 2);
    }
    AWAIT(world, 2 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EACH_MACHINE(host, world)
        EXPECT(world, host->fixer.starts == 1);
    story_close(world);
}

static void agent_dies_mid_fix(struct world *world)
{
    open_behind(world, 1, 2, 1, (struct rhythm){0});
    struct machine *first = world->machines[0];
    start(world, json_object());
    AWAIT(world, MINUTE_MS, first->fixer.running);
    machine_restart_agent(world, first);

    bool took_effect = first->things[OPENSSL].versions[0] == 1;
    AWAIT(world, MINUTE_MS, latest_is(world, took_effect ? ROLLOUT_COMPLETE : ROLLOUT_PAUSED));
    THROUGHOUT(world, 5 * MINUTE_MS, first->fixer.starts == 1);
    story_close(world);
}

static void idle_fix(struct world *world)
{
    open_behind(world, 1, 3, 1, (struct rhythm){0});
    world->machines[0]->fixer.manner = FIX_CHANGES_NOTHING;
    start(world, json_object());
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_PAUSED));
    THROUGHOUT(world, 10 * MINUTE_MS,
               fixes_started(world) == 1 && alarms_active(world, ALARM_ROLLOUT_FAILED) == 1);

    world->machines[0]->fixer.manner = FIX_WORKS;
    operator_steer_rollout(world, latest(world), "retry");
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, fixes_started(world) == 4 && steps(world, STEP_COMPLETE) == 3);
    story_close(world);
}

static void offline_targets(struct world *world)
{
    open_behind(world, 8, 1, 1, (struct rhythm){0});
    machine_power_off(world, world->machines[0]);
    operator_lock(world, world->machines[1], true);
    world_run(world, 20 * SECOND_MS);
    start(world, json_object());
    machine_power_off(world, world->machines[7]);
    AWAIT(world, MINUTE_MS, steps(world, STEP_COMPLETE) == 5 && steps(world, STEP_DEFERRED) == 3);
    THROUGHOUT(world, 10 * MINUTE_MS,
               latest_is(world, ROLLOUT_RUNNING) && fixes_started(world) == 5);

    machine_power_on(world, world->machines[0]);
    machine_power_on(world, world->machines[7]);
    operator_lock(world, world->machines[1], false);
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, steps(world, STEP_COMPLETE) == 8);
    story_close(world);
}

static void vanished_holder(struct world *world)
{
    open_behind(world, 3, 1, 1, (struct rhythm){0});
    start(world, json_pack("{si}", "max_failures", 1));
    AWAIT(world, MINUTE_MS, world->machines[0]->fixer.running);
    machine_power_off(world, world->machines[0]);
    THROUGHOUT(world, FIX_TIMEOUT_MS, fixes_started(world) == 1);
    AWAIT(world, 15 * SECOND_MS, world->machines[1]->fixer.running);
    EXPECT(world, steps(world, STEP_FAILED) == 1);

    machine_power_off(world, world->machines[1]);
    operator_delete_host(world, world->machines[1]);
    AWAIT(world, FIX_MS + 2 * SECOND_MS, latest_is(world, ROLLOUT_FAILED));
    EXPECT(world, steps(world, STEP_COMPLETE) == 1 && steps(world, STEP_SKIPPED) == 1);
    story_close(world);
}

static void shared_group_limit(struct world *world)
{
    open_behind(world, 8, 1, 1, (struct rhythm){.max_parallel = 3});
    start(world, json_pack("{ss si}", "select", "subcloud=s0000[1-4]", "max_parallel", 4));
    start(world, json_pack("{ss si}", "select", "subcloud=s0000[3-8]", "max_parallel", 4));
    AWAIT(world, SECOND_MS, fixes_running(world) == 3);
    THROUGHOUT(world, 3 * (FIX_MS + SECOND_MS), fixes_running(world) <= 3);
    EXPECT(world, latest_is(world, ROLLOUT_COMPLETE) && fixes_started(world) == 8);
    story_close(world);
}

/* The gate looked healthy before the fix, which then broke it. */
static void stale_gate(struct world *world)
{
    open_behind(world, 4, 1, 1, (struct rhythm){0});
    story_add_check(world, KUBE, (struct wish){.version = 1, .interval_ms = HOUR_MS});
    start(world, json_pack("{s[s] si si si}", "gates", subject_names[KUBE], "canary", 1,
                           "max_parallel", 4, "max_failures", 4));
    AWAIT(world, MINUTE_MS, world->machines[0]->fixer.running);
    machine_install(world, world->machines[0], KUBE, 0, 2);
    AWAIT(world, 2 * MINUTE_MS, latest_is(world, ROLLOUT_PAUSED));
    EXPECT(world, fixes_started(world) == 1 && steps(world, STEP_FAILED) == 1);

    operator_steer_rollout(world, latest(world), "resume");
    AWAIT(world, 2 * SECOND_MS, fixes_running(world) == 3);
    story_close(world);
}

static void changed_spec(struct world *world)
{
    open_behind(world, 1, 3, 1, (struct rhythm){0});
    start(world, json_pack("{ss}", "delay", duration_text(DELAY_MS).text));
    AWAIT(world, MINUTE_MS, steps(world, STEP_COMPLETE) == 1);
    operator_set_check(world, OPENSSL, (struct wish){.version = 3});
    story_await_answers(world);
    operator_set_check(world, OPENSSL, (struct wish){.version = 1});
    THROUGHOUT(world, MINUTE_MS, latest_is(world, ROLLOUT_PAUSED) && fixes_started(world) == 1);

    operator_steer_rollout(world, latest(world), "resume");
    AWAIT(world, MINUTE_MS, fixes_running(world) == 1);
    operator_steer_rollout(world, latest(world), "abort");
    AWAIT(world, MINUTE_MS, latest(world)->stored.ended);
    EXPECT(world, steps(world, STEP_COMPLETE) == 2 && steps(world, STEP_SKIPPED) == 1);
    story_close(world);
}

const struct scenario rollout_stories[] = {
    {"incident-4", incident_4, .size = 48},
    {"crash-mid-rollout", crash_mid_rollout, .seeds = 300},
    {"agent-dies-mid-fix", agent_dies_mid_fix, .seeds = 6},
    {"idle-fix", idle_fix, .seeds = 1},
    {"offline-targets", offline_targets, .seeds = 1},
    {"vanished-holder", vanished_holder, .seeds = 1},
    {"shared-group-limit", shared_group_limit, .seeds = 5},
    {"stale-gate", stale_gate, .seeds = 1},
    {"changed-spec", changed_spec, .seeds = 1},
    {0},
};
