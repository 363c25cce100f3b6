/* Rule 5: leases, and the undo by the controller, by the agent and by an operator. */
#include "stories/careful.h"

#include "core/health/isolation.h"
#include "core/model/state.h"

/* Every host is as it was, and only one was ever touched. */
static void expect_one_undone(struct world *world)
{
    AWAIT(world, 5 * MINUTE_MS, steps(world, STEP_UNDONE) == 1);
    THROUGHOUT(world, MINUTE_MS, fixes_started(world) == 1 && latest_is(world, ROLLOUT_PAUSED));
    EXPECT(world, hosts_with(world, 1) == world->machine_count);
    EXPECT(world, alarms_active(world, ALARM_ROLLOUT_FAILED) == 1);
}

/* The seed picks the flaw, and whether there is a soak to follow the gates. */
static void a_bad_change_reaches_one_host(struct world *world)
{
    static const char *const histories[FLAW_COUNT] = {
        [FLAW_CLOSES_GATE] = "before motd after before undo after",
        [FLAW_CLOSES_GATE_LATER] = "before motd after before undo after",
        [FLAW_CUTS_LINK] = "before motd",
    };
    enum flaw flaw = (enum flaw)(1 + world->run.seed % (FLAW_COUNT - 1));
    bool soaks = world->run.seed < FLAW_COUNT || flaw == FLAW_CLOSES_GATE_LATER;
    careful_open(world, 3, 1, soaks ? "{" HOOKS "}" : "{" HOOKS ", 'soak': '0s'}");
    careful_roll_out(world, VERSION_WITH(flaw));
    struct machine *host = await_touched(world);
    THROUGHOUT(world, SOAK_MS / 2,
               flaw == FLAW_CLOSES_GATE_LATER || steps(world, STEP_SOAKING) == 0);
    expect_one_undone(world);
    EXPECT(world, !host->drained && (!histories[flaw] || has_run(host, histories[flaw])));
    EXPECT(world, latest(world)->failures == 1);
    story_close(world);
}

/* The host is cut off, and then its agent, its power and its clock all fail it. */
static void a_host_rescues_itself(struct world *world)
{
    careful_open(world, 3, 1, "{}");
    careful_roll_out(world, VERSION_WITH(FLAW_CUTS_LINK));
    struct machine *host = await_touched(world);
    world_run(world, 2 * FIX_MS);
    machine_restart_agent(world, host);
    machine_set_clock(world, host, -DAY_MS);
    machine_power_off(world, host);
    AWAIT(world, 3 * MINUTE_MS, steps(world, STEP_FAILED) == 1);
    machine_power_on(world, host);
    expect_one_undone(world);
    story_close(world);
}

static void an_undo_reboots_if_its_step_did(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{}");
    operator_set_check(world, MOTD,
                       (struct wish){.version = VERSION_WITH(FLAW_CLOSES_GATE),
                                     .undoable = true,
                                     .reboot = "true"});
    careful_start(world, "{'checks': ['motd']}");
    expect_one_undone(world);
    EXPECT(world, host->boots == 3);
    story_close(world);
}

static void a_lease_outlasts_a_long_soak(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{'soak': '5m'}");
    careful_roll_out(world, GOOD);
    world_run(world, 2 * MINUTE_MS);
    story_restart_controller(world, LEASE_MS / 3);
    AWAIT(world, 4 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, host->lease.state == HAS_KEPT && has_run(host, "motd"));
    story_close(world);
}

static void set_all_weather(struct world *world, struct weather weather)
{
    EACH_MACHINE(host, world)
        machine_set_weather(world, host, weather);
}

/* The controller is down, stands still, or is cut off from a fleet that is large enough to tell. */
static void an_outage_condemns_nothing(struct world *world)
{
    careful_open(world, ISOLATION_SUBCLOUDS_MIN, 1,
                 "{'waves': '100%', 'max_failures': 3, 'max_parallel': 1}");
    careful_roll_out(world, GOOD);
    struct machine *host = await_touched(world);
    if (world->run.seed % 3 == 0) {
        set_all_weather(world, CUT);
        world_run(world, 2 * LEASE_MS);
        set_all_weather(world, FAIR);
    } else if (world->run.seed % 3 == 1) {
        story_restart_controller(world, 2 * LEASE_MS);
    } else {
        controller_stall(world, 2 * LEASE_MS);
        world_run(world, 2 * LEASE_MS + SECOND_MS);
    }
    expect_one_undone(world);
    EXPECT(world, latest(world)->failures == 0);
    careful_steer(world, "resume");
    AWAIT(world, 2 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, has_run(host, "motd motd") && hosts_with(world, GOOD) == world->machine_count);
    story_close(world);
}

/* The first resume comes while the host is still away, and so has nothing to try again. */
static void a_lapse_can_always_be_resumed(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{}");
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 1);
    machine_set_weather(world, host, CUT);
    story_restart_controller(world, SECOND_MS);
    AWAIT(world, 3 * MINUTE_MS, latest_is(world, ROLLOUT_PAUSED));
    careful_steer(world, "resume");
    machine_set_weather(world, host, FAIR);
    AWAIT(world, 2 * MINUTE_MS, steps(world, STEP_UNDONE) == 1);
    careful_steer(world, "resume");
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    story_close(world);
}

/* The link is cut about when `keep` is sent, and opens again about when the lease runs out. The
 * rules hold the step's record to whichever the agent has recorded. */
static void keep_races_with_the_undo(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{}");
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 1);
    world_run(world, SOAK_MS - 100 + world_between(world, 0, 200));
    machine_set_weather(world, host, CUT);
    world_run(world, world_between(world, LEASE_MS / 2, 2 * LEASE_MS));
    machine_set_weather(world, host, FAIR);
    AWAIT(world, 3 * MINUTE_MS, steps(world, STEP_COMPLETE) + steps(world, STEP_UNDONE) == 1);
    EXPECT(world, steps(world, STEP_COMPLETE) == (host->lease.state == HAS_KEPT));
    EXPECT(world, steps(world, STEP_COMPLETE) == hosts_with(world, GOOD));
    story_close(world);
}

/* The agent has kept the step, but its answer is lost for longer than the controller waits. */
static void word_of_the_keep_comes_late(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{'soak': '0s'}");
    careful_roll_out(world, GOOD);
    for (int64_t until_ms = world->now_ms + MINUTE_MS; host->lease.state != HAS_KEPT;) {
        EXPECT(world, world->now_ms < until_ms);
        world_run(world, 1);
    }
    machine_set_weather(world, host, CUT);
    AWAIT(world, 3 * MINUTE_MS, steps(world, STEP_FAILED) == 1);
    machine_set_weather(world, host, FAIR);
    AWAIT(world, 2 * MINUTE_MS, steps(world, STEP_COMPLETE) == 1);
    EXPECT(world, has_run(host, "motd"));
    story_close(world);
}

/* Someone notices that the host cannot reconnect, and takes the change back by hand. */
static void a_rescue_by_hand_proves_nothing(struct world *world)
{
    careful_open(world, 3, 1, "{'soak': '0s'}");
    careful_roll_out(world, VERSION_WITH(FLAW_BLOCKS_DIALS));
    struct machine *host = await_touched(world);
    world_run(world, 3 * FIX_MS);
    machine_install(world, host, MOTD, 0, 1);
    expect_one_undone(world);
    story_close(world);
}

/* The same while the step waits for its gate. Nothing watches the firmware. */
static void a_gate_that_is_opened_by_hand_proves_nothing(struct world *world)
{
    careful_open(world, 3, 1, "{'soak': '0s'}");
    operator_set_check(world, FIRMWARE,
                       (struct wish){.version = VERSION_WITH(FLAW_CLOSES_GATE), .undoable = true});
    careful_start(world, "{'checks': ['firmware'], 'undo': false}");
    struct machine *host = await_touched(world);
    world_run(world, 3 * FIX_MS);
    machine_install(world, host, FIRMWARE, 0, 1);
    THROUGHOUT(world, 2 * MINUTE_MS, fixes_started(world) == 1);
    EXPECT(world, steps(world, STEP_FAILED) == 1);
    story_close(world);
}

/* Run until the first part of the host's undo is to be stored, and have the store fail. */
static void hold_up_commit_of_undo(struct world *world, const struct machine *host)
{
    const struct step *step = host->declared.host->target.step;
    for (int64_t until_ms = world->now_ms + MINUTE_MS;
         !step_is_undoing(step) || step->activity != ACTIVITY_COMMITTING;) {
        EXPECT(world, world->now_ms < until_ms);
        world_run(world, 1);
    }
    world->store.fail_percent = 100;
}

static void a_resume_forgives_a_host_that_is_being_undone(struct world *world)
{
    careful_open(world, 3, 1, "{'waves': [], 'max_parallel': 1}");
    careful_roll_out(world, GOOD);
    struct machine *host = await_touched(world);
    host->fixer.manner = FIX_FAILS;
    hold_up_commit_of_undo(world, host);
    world_run(world, 100);
    world->store.fail_percent = 0;
    careful_steer(world, "resume");
    AWAIT(world, 2 * MINUTE_MS,
          latest_is(world, ROLLOUT_FAILED) && steps(world, STEP_COMPLETE) == 2);
    story_close(world);
}

/* `rollout undo` aborts the rollout, which dismisses the failure of its first host. That host is
 * then put back, and the undo of the second is refused. */
static void a_dismissed_failure_hides_no_other(struct world *world)
{
    struct machine *first =
        careful_open(world, 2, 1, "{'waves': [], 'soak': '10m', 'max_failures': 3}");
    careful_roll_out(world, GOOD);
    const struct rollout *source = latest(world);
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 2);
    first->fixer.undo_fails = true;
    machine_install(world, first, GATE, 0, 2);
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    first->fixer.undo_fails = false;
    machine_install(world, first, GATE, 0, 1);
    world->machines[1]->fixer.undo_fails = true;
    operator_undo_rollout(world, source, NULL);
    AWAIT(world, MINUTE_MS, source->counts[STEP_UNDONE] == 1 && source->counts[STEP_FAILED] == 1);
    THROUGHOUT(world, 10 * SECOND_MS, rollout_has_open_failures(source));
    story_close(world);
}

static void an_undo_overwrites_nobody(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{}");
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 1);
    machine_install(world, host, MOTD, 0, 3);
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    THROUGHOUT(world, 2 * MINUTE_MS, hosts_with(world, 3) == 1 && has_run(host, "motd undo"));
    story_close(world);
}

/* The undo ends well, but the file or the gate is then not as it was. */
static void an_undo_is_confirmed(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{}");
    careful_roll_out(world, VERSION_WITH(FLAW_CLOSES_GATE));
    AWAIT(world, 2 * MINUTE_MS, has_run(host, "motd undo"));
    if (world->run.seed % 2)
        host->lease.step->versions[MOTD][0].before = 3;
    else
        machine_install(world, host, GATE, 0, 2);
    AWAIT(world, 2 * MINUTE_MS, steps(world, STEP_FAILED) == 1);
    story_close(world);
}

static void copies_cannot_be_secured(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{}");
    host->fixer.disk_is_full = true;
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    EXPECT(world, fixes_started(world) == 0);
    host->fixer.disk_is_full = false;
    careful_steer(world, "retry");
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    story_close(world);
}

static void an_old_agent_is_deferred(struct world *world)
{
    struct machine *host = careful_open(world, 2, 1, "{}");
    host->agent.is_old = true;
    machine_restart_agent(world, host);
    world_run(world, 5 * SECOND_MS);
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_COMPLETE) == 1 && steps(world, STEP_DEFERRED) == 1);
    machine_upgrade_agent(world, host);
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    story_close(world);
}

static size_t hosts_at_work(const struct world *world)
{
    size_t count = 0;
    EACH_MACHINE(host, world)
        count += host->drained || host->fixer.running;
    return count;
}

/* The last hosts have been kept, or still soak. Either way they go back one at a time. */
static void an_operator_undoes_a_rollout(struct world *world)
{
    careful_open(world, 3, 1, "{" HOOKS ", 'max_parallel': 1}");
    careful_roll_out(world, GOOD);
    const struct rollout *source = latest(world);
    AWAIT(world, 3 * MINUTE_MS,
          steps(world, world->run.seed % 2 ? STEP_COMPLETE : STEP_SOAKING) >=
              2 + world->run.seed % 2);
    operator_undo_rollout(world, source, NULL);
    THROUGHOUT(world, 30 * SECOND_MS, hosts_at_work(world) <= 2 - world->run.seed % 2);
    EXPECT(world, latest_is(world, ROLLOUT_COMPLETE) && steps(world, STEP_COMPLETE) == 3);
    EXPECT(world, source->counts[STEP_UNDONE] == 3 && hosts_with(world, 1) == 3);
    EXPECT(world, subclouds_with(world, MOTD, STATUS_OUT_OF_SYNC) == 3);
    EACH_MACHINE(host, world)
        EXPECT(world, has_run(host, "before motd after before undo after"));
    story_close(world);
}

/* The controller may not take the last host, and yet its trial must end. */
static void an_undo_finds_no_host_to_spare(struct world *world)
{
    careful_open(world, 1, 2, "{'min_available': 1, 'soak': '10m'}");
    careful_roll_out(world, GOOD);
    struct machine *host = await_touched(world);
    const struct rollout *source = latest(world);
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 1);
    operator_lock(world, world->machines[1 - host->number], true);
    operator_undo_rollout(world, source, NULL);
    AWAIT(world, 4 * LEASE_MS, source->counts[STEP_UNDONE] == 1);
    EXPECT(world, has_run(host, "motd") && host->lease.state == HAS_UNDONE);
    story_close(world);
}

/* The neighbour goes down while the first part of the undo is being committed. */
static void min_available_is_rechecked_for_an_undo(struct world *world)
{
    careful_open(world, 1, 2, "{'min_available': 1, 'soak': '10m'}");
    careful_roll_out(world, GOOD);
    struct machine *host = await_touched(world);
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 1);
    operator_undo_rollout(world, latest(world), NULL);
    hold_up_commit_of_undo(world, host);
    machine_power_off(world, world->machines[1 - host->number]);
    AWAIT(world, LEASE_MS, !world->machines[1 - host->number]->witness.reachable);
    world->store.fail_percent = 0;
    THROUGHOUT(world, 5 * SECOND_MS, has_run(host, "motd"));
    story_close(world);
}

/* The host is away, so its undo waits, and the retry must not start and stop without end. */
static void a_host_that_is_recalled_is_retried(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{'undo': false, 'soak': '0s'}");
    host->fixer.manner = FIX_FAILS;
    careful_roll_out(world, GOOD);
    const struct rollout *source = latest(world);
    AWAIT(world, MINUTE_MS, steps(world, STEP_FAILED) == 1);
    machine_power_off(world, host);
    AWAIT(world, MINUTE_MS, !host->witness.reachable);
    operator_undo_rollout(world, source, "host=h001");
    operator_steer_rollout(world, source, "retry");
    THROUGHOUT(world, MINUTE_MS, source->under_way == 0);
    EXPECT(world, source->counts[STEP_PENDING] == 1);
    story_close(world);
}

static void a_changed_spec_calls_the_trial_off(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{}");
    careful_roll_out(world, GOOD);
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 1);
    operator_set_check(world, MOTD, (struct wish){.version = 3, .undoable = true});
    AWAIT(world, MINUTE_MS, steps(world, STEP_PENDING) == 1);
    EXPECT(world, has_run(host, "motd undo") && latest(world)->failures == 0);
    THROUGHOUT(world, MINUTE_MS, latest_is(world, ROLLOUT_PAUSED) && hosts_with(world, 1) == 1);
    careful_steer(world, "resume");
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE) && hosts_with(world, 3) == 1);
    story_close(world);
}

/* The rollout has ended as failed by the time that the host returns, undone and without blame. */
static void a_host_that_was_called_off_returns_late(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{}");
    operator_label(world, host, VERSION_LABEL, "2");
    operator_set_check(world, FIRMWARE,
                       (struct wish){.version = VERSION_BY_LABEL, .undoable = true});
    careful_start(world, "{'checks': ['firmware']}");
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 1);
    machine_power_off(world, host);
    AWAIT(world, MINUTE_MS, !host->witness.reachable);
    operator_label(world, host, VERSION_LABEL, "3");
    AWAIT(world, 3 * MINUTE_MS, latest(world)->stored.ended);
    operator_label(world, host, VERSION_LABEL, "2");
    machine_power_on(world, host);
    AWAIT(world, 3 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    EXPECT(world, host->things[FIRMWARE].versions[0] == 2);
    story_close(world);
}

/* An operator's rollout of a certificate fails, is undone, and is aborted. */
static void an_undone_renewal_is_not_the_last(struct world *world)
{
    struct machine *host = careful_open(world, 1, 1, "{}");
    operator_issue_certificates(world);
    AWAIT(world, MINUTE_MS, subclouds_with(world, CERTIFICATE, STATUS_IN_SYNC) == 1);
    host->fixer.manner = FIX_FAILS;
    careful_start(world, "{'checks': ['certificate'], 'force': true}");
    AWAIT(world, MINUTE_MS, steps(world, STEP_UNDONE) == 1);
    careful_steer(world, "abort");
    host->fixer.manner = FIX_WORKS;
    host->certificate = (struct certificate){0};
    size_t starts = host->fixer.starts;
    AWAIT(world, 10 * MINUTE_MS, host->fixer.starts > starts);
    story_close(world);
}

const struct scenario undo_stories[] = {
    {"bad-change", a_bad_change_reaches_one_host, .seeds = 8},
    {"self-rescue", a_host_rescues_itself, .seeds = 1},
    {"undo-reboots", an_undo_reboots_if_its_step_did, .seeds = 1},
    {"long-soak", a_lease_outlasts_a_long_soak, .seeds = 1},
    {"outage", an_outage_condemns_nothing, .seeds = 3},
    {"early-resume", a_lapse_can_always_be_resumed, .seeds = 1},
    {"keep-or-undo", keep_races_with_the_undo, .seeds = 30},
    {"late-keep", word_of_the_keep_comes_late, .seeds = 1},
    {"rescue-by-hand", a_rescue_by_hand_proves_nothing, .seeds = 1},
    {"gate-opened-by-hand", a_gate_that_is_opened_by_hand_proves_nothing, .seeds = 1},
    {"resumed-during-undo", a_resume_forgives_a_host_that_is_being_undone, .seeds = 1},
    {"dismissed-failure", a_dismissed_failure_hides_no_other, .seeds = 1},
    {"changed-since", an_undo_overwrites_nobody, .seeds = 1},
    {"unconfirmed-undo", an_undo_is_confirmed, .seeds = 2},
    {"no-copies", copies_cannot_be_secured, .seeds = 1},
    {"old-agent", an_old_agent_is_deferred, .seeds = 1},
    {"rollout-undo", an_operator_undoes_a_rollout, .seeds = 2},
    {"undo-of-last-host", an_undo_finds_no_host_to_spare, .seeds = 1},
    {"undo-rechecked", min_available_is_rechecked_for_an_undo, .seeds = 1},
    {"new-spec-on-trial", a_changed_spec_calls_the_trial_off, .seeds = 1},
    {"late-call-off", a_host_that_was_called_off_returns_late, .seeds = 1},
    {"recalled-retry", a_host_that_is_recalled_is_retried, .seeds = 1},
    {"undone-renewal", an_undone_renewal_is_not_the_last, .seeds = 1},
    {0},
};
