/* Polled subclouds: their intermediates, and a fix that is called off. */
#include "stories/story.h"

#include "core/model/state.h"

static const struct audit *audit_of(const struct world *world, const struct polled_site *site)
{
    const struct subcloud *subcloud =
        index_find(&world->controller.core->fleet.subclouds, site->name);
    return index_find(&subcloud->target.audits, subject_names[INTERMEDIATE]);
}

static bool is_in_sync(const struct world *world, const struct polled_site *site)
{
    return audit_of(world, site)->status == STATUS_IN_SYNC;
}

static void open_with_issuers(struct world *world, size_t sites)
{
    for (size_t i = 0; i < sites; i++)
        polled_build(world);
    story_open(world, (struct rhythm){0});
    operator_issue_intermediates(world);
    AWAIT(world, MINUTE_MS, subclouds_with(world, INTERMEDIATE, STATUS_IN_SYNC) == sites);
}

/* cert-mon gave up after five tries, and left the subcloud wrong for a day. */
static void a_subcloud_takes_its_intermediate_after_many_tries(struct world *world)
{
    open_with_issuers(world, 2);
    struct polled_site *slow = index_at(&world->polled, 0), *well = index_at(&world->polled, 1);
    slow->manner = FIX_FAILS;
    polled_age_intermediate(world, slow, 25 * DAY_MS);
    polled_age_intermediate(world, well, 25 * DAY_MS);
    AWAIT(world, 5 * MINUTE_MS, well->starts == 1 && is_in_sync(world, well));

    AWAIT(world, 2 * HOUR_MS, slow->starts >= 40);
    EXPECT(world, alarms_active(world, ALARM_OUT_OF_SYNC) == 1);
    EXPECT(world, world->tally.raised[ALARM_ROLLOUT_FAILED] == 0);
    EXPECT(world, world->controller.core->rollouts.all.count <= ROLLOUTS_ROUTINE_MAX + 1);
    if (world_chance(world, 50))
        story_restart_controller(world, world_between(world, 0, MINUTE_MS));
    size_t starts = slow->starts;
    world_run(world, HOUR_MS + world_between(world, 0, POLLED_RETRY_MAX_MS));
    EXPECT(world, slow->starts - starts >= (size_t)(HOUR_MS / POLLED_RETRY_MAX_MS));
    EXPECT(world, slow->starts - starts <= (size_t)(3 * HOUR_MS / POLLED_RETRY_MAX_MS));

    slow->manner = FIX_WORKS;
    AWAIT(world, POLLED_RETRY_MAX_MS, is_in_sync(world, slow));
    EXPECT(world, well->starts == 1);
    story_close(world);
}

static void a_subcloud_returns_with_little_time_left(struct world *world)
{
    open_with_issuers(world, 1);
    struct polled_site *site = index_at(&world->polled, 0);
    polled_set_down(world, site, true);
    polled_age_intermediate(world, site, 2 * DAY_MS);
    THROUGHOUT(world, HOUR_MS + world_between(world, 0, MINUTE_MS), site->starts == 0);
    polled_set_down(world, site, false);
    AWAIT(world, POLLED_RETRY_MAX_MS, site->starts == 1 && is_in_sync(world, site));
    story_close(world);
}

static void many_fall_due_together(struct world *world)
{
    open_with_issuers(world, 60);
    INDEX_FOREACH(struct polled_site, site, &world->polled)
        polled_age_intermediate(world, site, 100 * DAY_MS);
    AWAIT(world, 2 * MINUTE_MS, subclouds_with(world, INTERMEDIATE, STATUS_OUT_OF_SYNC) > 0);
    world_run(world, 5 * MINUTE_MS);
    INDEX_FOREACH(const struct polled_site, site, &world->polled)
        EXPECT(world, site->starts == 1 && is_in_sync(world, site));
    EXPECT(world, alarms_raised(world) == 0);
    story_close(world);
}

static void a_paused_rollout_holds_no_renewal_back(struct world *world)
{
    open_with_issuers(world, 2);
    struct polled_site *first = index_at(&world->polled, 0), *second = index_at(&world->polled, 1);
    first->manner = FIX_FAILS;
    operator_start_rollout(
        world, json_pack("{s[s] sb}", "checks", subject_names[INTERMEDIATE], "force", true));
    AWAIT(world, MINUTE_MS, first->starts == 1);
    const struct rollout *forced = latest(world);
    AWAIT(world, MINUTE_MS, forced->stored.paused != NULL);

    first->manner = FIX_WORKS;
    polled_age_intermediate(world, second, 25 * DAY_MS);
    AWAIT(world, 5 * MINUTE_MS, second->starts == 1 && is_in_sync(world, second));
    operator_steer_rollout(world, forced, "abort");
    story_close(world);
}

static void a_fix_is_called_off(struct world *world)
{
    struct polled_site *first = polled_build(world), *second = polled_build(world);
    first->takes_ms = FIX_TIMEOUT_MS - SECOND_MS;
    story_open(world, (struct rhythm){0});
    operator_set_release(world, 2);
    operator_start_rollout(world, json_pack("{s[s] si s{ss}}", "checks", "release", "hosts_at_once",
                                            4, "site_options", "instance_action", "stop-start"));
    AWAIT(world, MINUTE_MS, first->running);
    json_t *options = json_object_get(first->running, "options");
    EXPECT(world, json_get_int(options, "hosts_at_once", 0) == 4 &&
                      text_equal(json_get_text(options, "instance_action"), "stop-start"));

    operator_steer_rollout(world, latest(world), "abort");
    story_await_answers(world);
    if (world_chance(world, 50))
        story_restart_controller(world, 0);
    AWAIT(world, 15 * SECOND_MS, latest(world)->stored.ended);
    EXPECT(world, steps(world, STEP_SKIPPED) == 2 && first->version == 1 && second->starts == 0);
    EXPECT(world, world->tally.raised[ALARM_ROLLOUT_FAILED] == 0);
    story_close(world);
}

/* The controller dies between storing that a fix is running and the subcloud's hearing of it. */
static void a_fix_that_never_started_is_sent_again(struct world *world)
{
    struct polled_site *site = polled_build(world);
    story_open(world, (struct rhythm){0});
    operator_set_release(world, 2);
    operator_start_rollout(world, json_pack("{s[s]}", "checks", "release"));
    site->drops_fixes = true;
    story_await_answers(world);
    AWAIT(world, MINUTE_MS, steps(world, STEP_RUNNING) == 1);
    world_run(world, SECOND_MS);
    EXPECT(world, site->starts == 0);

    site->drops_fixes = false;
    story_restart_controller(world, world_between(world, 0, 10 * SECOND_MS));
    AWAIT(world, 5 * MINUTE_MS, latest(world)->stored.ended);
    EXPECT(world, steps(world, STEP_COMPLETE) == 1 && site->starts == 1 && site->version == 2);
    story_close(world);
}

const struct scenario polled_stories[] = {
    {"incident-2-intermediate", a_subcloud_takes_its_intermediate_after_many_tries, .seeds = 10},
    {"late-return", a_subcloud_returns_with_little_time_left, .seeds = 10},
    {"due-together", many_fall_due_together, .seeds = 1},
    {"paused-renewal", a_paused_rollout_holds_no_renewal_back, .seeds = 5},
    {"called-off", a_fix_is_called_off, .seeds = 10},
    {"never-started", a_fix_that_never_started_is_sent_again, .seeds = 10},
    {0},
};
