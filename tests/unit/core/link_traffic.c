/* What an agent's reports of changes cost its host's budget. */
#include "checks/kinds.h"
#include "running_core.h"

#define LINK 1

/* In place of checks/kinds.c, so that there are no built-in checks. */
const struct check_kind *const check_kinds[] = {&command_kind, NULL};

/* The check's probe has 60 KB. Returns how long the link is then to be left unread. */
static int64_t rest_ms_after(int probes, int reports_for_each)
{
    struct error err;
    json_t *facts = json_literal("{'exit': 0, 'output': ''}");
    char *check = xasprintf("{'kind': 'command', 'run': ['true', '%060000d']}", 0);
    struct core *core = core_new(1, NOW);
    load(core, "check/large", check);
    load(core, "subcloud/oslo", "{}");
    load(core, "subcloud/oslo/host/one", "{'key': 'key-1'}");
    core_start(core, NOW);
    run(core, answer, facts);
    struct hello hello = {.subcloud = "oslo", .host = "one", .key = "key-1"};
    assert_int_equal(link_open(core, LINK, &hello, NOW, &err), 0);
    run(core, answer, facts);

    for (int probe = 0; probe < probes; probe++) {
        for (int report = 0; report < reports_for_each; report++)
            link_noticed_change(core, LINK, "large", NOW);
        run(core, answer, facts);
    }
    int64_t rest_ms = link_carried(core, LINK, &(struct link_traffic){.bytes = 1}, NOW);
    core_free(core);
    free(check);
    json_decref(facts);
    return rest_ms;
}

static void changes_pay_for_the_probes_that_they_cause(NO_STATE)
{
    assert_true(rest_ms_after(100, 1) > 0);
}

static void changes_that_share_a_probe_pay_for_it_once(NO_STATE)
{
    assert_int_equal(rest_ms_after(1, 100), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_pay_for_the_probes_that_they_cause),
        cmocka_unit_test(changes_that_share_a_probe_pay_for_it_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
