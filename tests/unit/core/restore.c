/* The hold on a check after a restore, in a core that loads the records which a restore leaves. */
#include "checks/kinds.h"
#include "core/model/state.h"
#include "core/plan.h"
#include "running_core.h"

/* In place of checks/kinds.c, so that there are no built-in checks. */
const struct check_kind *const check_kinds[] = {&command_kind, NULL};

static bool is_held_after_audit(const char *found, enum status status)
{
    struct error err;
    json_t *facts = json_literal(found);
    struct core *core = core_new(1, NOW);
    /* With a variable it is judged for each host, and not through the zeroed cache of verdicts. */
    load(core, "check/hi", "{'kind': 'command', 'run': ['hi', '${host}']}");
    load(core, "subcloud/oslo", "{}");
    load(core, "subcloud/oslo/host/one", "{'key': 'key-1'}");
    load(core, "subcloud/oslo/host/one/" RESTORE_BAR_NAME "/hi", "{}");
    core_start(core, NOW);
    run(core, answer, facts);
    struct hello hello = {.subcloud = "oslo", .host = "one", .key = "key-1"};
    assert_int_equal(link_open(core, 1, &hello, NOW, &err), 0);
    run(core, answer, facts);

    const struct host *host = fleet_host(&core->fleet, "oslo", "one", &err);
    const struct audit *audit = index_find(&host->target.audits, "hi");
    assert_int_equal(audit->status, status);
    bool held = audit->auto_fix.barred;
    core_free(core);
    json_decref(facts);
    return held;
}

static void a_check_that_matches_is_released(NO_STATE)
{
    assert_false(is_held_after_audit("{'exit': 0, 'output': ''}", STATUS_IN_SYNC));
}

/* Under valgrind this also shows that the decision reads no field which the judge left unset. */
static void a_check_that_differs_stays_held(NO_STATE)
{
    assert_true(is_held_after_audit("{'exit': 1, 'output': ''}", STATUS_OUT_OF_SYNC));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_check_that_matches_is_released),
        cmocka_unit_test(a_check_that_differs_stays_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
