/* Stories of a fleet that is kept as code: variables, secrets and going back. */
#include <string.h>

#include "stories/careful.h"

#define BY_VAR "${vars.motd}"
#define BY_SECRET "${secrets.motd}"

/* The fake hosts take the version to install from the command, which can have no secret. */
static void declare_template(struct world *world, const char *template, int installs,
                             const char *vars)
{
    operator_set_template(world, template, vars ? careful_json(vars) : NULL);
    operator_set_check(world, MOTD, (struct wish){.version = installs, .undoable = true});
    story_await_answers(world);
}

static void a_variable_is_a_new_spec(struct world *world)
{
    careful_open(world, 4, 1, "{}");
    declare_template(world, BY_VAR, GOOD, "{'motd': '2'}");
    careful_start(world, "{'checks': ['motd']}");
    AWAIT(world, MINUTE_MS, steps(world, STEP_SOAKING) == 1);

    declare_template(world, BY_VAR, GOOD, "{'motd': '3'}");
    AWAIT(world, MINUTE_MS, latest_is(world, ROLLOUT_PAUSED));
    EXPECT(world, subclouds_with(world, MOTD, STATUS_IN_SYNC) == 0);
    THROUGHOUT(world, 2 * MINUTE_MS,
               steps(world, STEP_COMPLETE) == 0 && hosts_with(world, GOOD) <= 1);
}

/* Whether the store holds the SHA-256 of the text, which would confirm a guess at it. */
static bool store_confirms(const struct world *world, const char *text)
{
    struct buf all = {0};
    INDEX_FOREACH(const struct entry, record, &world->store.records)
        json_write(&all, record->body);
    bool found = strstr(buf_text(&all), digest_of(text, strlen(text)).hex) != NULL;
    buf_fini(&all);
    return found;
}

static void a_secret_is_set_anew(struct world *world)
{
    careful_open(world, 4, 1, "{}");
    operator_set_secret(world, "motd", "2\n");
    declare_template(world, BY_SECRET, GOOD, NULL);
    careful_start(world, "{'checks': ['motd']}");
    AWAIT(world, 3 * MINUTE_MS, latest_is(world, ROLLOUT_COMPLETE));
    story_restart_controller(world, SECOND_MS);
    AWAIT(world, MINUTE_MS, subclouds_with(world, MOTD, STATUS_IN_SYNC) == 4);

    operator_set_secret(world, "motd", "3");
    story_await_answers(world);
    EXPECT(world, subclouds_with(world, MOTD, STATUS_OUT_OF_SYNC) == 4);

    /* The hosts still have the secret, so a plain check of that path must not betray it. */
    declare_template(world, NULL, 1, NULL);
    story_restart_controller(world, SECOND_MS);
    AWAIT(world, MINUTE_MS, subclouds_with(world, MOTD, STATUS_OUT_OF_SYNC) == 4);
    AWAIT(world, MINUTE_MS, controller_is_saved(world));
    EXPECT(world, !store_confirms(world, "2"));
}

static void a_revert_goes_back_through_faults(struct world *world)
{
    careful_open(world, 3, 1, "{}");
    declare_template(world, BY_VAR, 1, "{'motd': '1'}");
    AWAIT(world, MINUTE_MS, subclouds_with(world, MOTD, STATUS_IN_SYNC) == 3);
    uint64_t good = store_revision(&world->store);
    json_t *check = json_incref(store_get(&world->store, "check/motd"));

    world->store.fail_percent = world->store.doubt_percent = 20;
    for (int version = 2; version <= 4; version++) {
        declare_template(world, version % 2 ? BY_VAR : NULL, version, "{'motd': '3'}");
        operator_set_check(world, OPENSSL, (struct wish){.version = version});
        story_restart_controller(world, world_between(world, 0, SECOND_MS));
        AWAIT(world, 5 * MINUTE_MS, controller_is_serving(world));
    }
    world->store.fail_percent = world->store.doubt_percent = 0;
    world_run(world, 5 * SECOND_MS);

    operator_revert(world, good);
    story_await_answers(world);
    EXPECT(world, json_equal(check, store_get(&world->store, "check/motd")));
    EXPECT(world, !store_get(&world->store, "check/openssl"));
    AWAIT(world, 3 * MINUTE_MS, subclouds_with(world, MOTD, STATUS_IN_SYNC) == 3);
    json_decref(check);
}

const struct scenario code_stories[] = {
    {"new-variable", a_variable_is_a_new_spec, .seeds = 3},
    {"new-secret", a_secret_is_set_anew, .seeds = 3},
    {"revert", a_revert_goes_back_through_faults, .seeds = 20},
    {0},
};
