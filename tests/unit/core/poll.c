/* What the core makes of a polled subcloud's logins. */
#include "core/outbound.h"
#include "running_core.h"

static void refuse_polls(struct core *core, const struct action *action, void *facts)
{
    assert_int_not_equal(action->type, ACTION_POLL);
    answer(core, action, facts);
}

/* The login began while the subcloud was polled, and ends after its `access` has changed. */
static void a_late_rejection_is_counted_and_starts_no_poll(NO_STATE)
{
    struct error err;
    struct core *core = core_new(1, NOW);
    load(core, "secret/login", "{'value': 'admin:wrong'}");
    load(core, "subcloud/s", "{'access': 'none', 'address': '192.0.2.1', 'credentials': 'login'}");
    core_start(core, NOW);
    run(core, refuse_polls, NULL);

    poll_denied(core, "s", NOW, &err);
    assert_int_equal(err.kind, ERROR_DENIED);
    assert_int_equal(poll_check_login(core, "s", NOW, &err), -1);
    const struct subcloud *subcloud = fleet_subcloud(core_fleet(core), "s", &err);
    assert_int_equal(subcloud->poll->denials, 1);
    assert_false(subcloud->poll->down);

    core_run(core, (struct instant){NOW.mono_ms + DAY_MS, NOW.wall_ms + DAY_MS});
    run(core, refuse_polls, NULL);
    core_free(core);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_rejection_is_counted_and_starts_no_poll),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
