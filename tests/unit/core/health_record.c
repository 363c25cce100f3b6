/* A health record of an earlier release, which holds its subcloud's hosts and all their alarms. */
#include "checks/kinds.h"
#include "core/model/state.h"
#include "running_core.h"

#define ALARM(id, entity)                                                        \
    "{'id': '" id "', 'entity': 'subcloud=oslo" entity "', 'severity': 'major'," \
    " 'reason': 'old', 'raised_at': '2020-01-01T00:00:00Z'}"
#define DRIFT ALARM("280.002", ".resource=a.b")
#define MISSING ALARM("200.005", ".host=one.example.network=link")
#define ORPHAN ALARM("200.001", ".host=gone")

/* In place of checks/kinds.c, so that there are no built-in checks. */
const struct check_kind *const check_kinds[] = {&command_kind, NULL};

static void store(struct core *core, const struct action *action, void *records)
{
    if (action->type != ACTION_COMMIT)
        return;
    const struct batch *batch = action->commit.batch;
    for (size_t i = 0; i < batch->count; i++)
        json_put(records, batch->records[i].key, json_incref(batch->records[i].body));
    writer_committed(core, COMMIT_DONE, NULL, NOW);
}

static void assert_one_old_alarm(json_t *record, const char *id)
{
    json_t *alarms = json_object_get(record, "alarms"), *alarm = json_array_get(alarms, 0);
    assert_int_equal(json_array_size(alarms), 1);
    assert_string_equal(json_get_text(alarm, "id"), id);
    assert_true(text_starts_with(json_get_text(alarm, "raised_at"), "2020-"));
}

static void it_is_split_and_nothing_is_raised_anew(void **state)
{
    (void)state;
    struct core *core = core_new(1, NOW);
    load(core, "check/a.b", "{'kind': 'command', 'run': ['hi']}");
    load(core, "subcloud/oslo", "{}");
    load(core, "subcloud/oslo/host/one.example", "{'key': 'key-1'}");
    load(core, "subcloud/oslo/host/one.example/facts/a.b", "{'conclusive': 'out-of-sync'}");
    load(core, "subcloud/oslo/host/two", "{'key': 'key-2'}");
    load(core, "subcloud/oslo/host/two/verdicts", "{'boot_id': 'newer'}");
    load(core, "subcloud/oslo/verdicts",
         "{'hosts': {'one.example': {'boot_id': 'old', 'troubles': {'link': 'missing'}},"
         "           'two': {'boot_id': 'old'}},"
         " 'alarms': [" ALARM("200.004", ".host=two") ", " ORPHAN ", " MISSING ", " DRIFT "]}");
    json_t *records = json_object();
    core_start(core, NOW);
    run(core, store, records);

    json_t *one = json_object_get(records, "subcloud/oslo/host/one.example/verdicts");
    json_t *two = json_object_get(records, "subcloud/oslo/host/two/verdicts");
    assert_string_equal(json_get_text(one, "boot_id"), "old");
    assert_string_equal(json_get_text(two, "boot_id"), "newer");
    assert_one_old_alarm(one, "200.005");
    assert_int_equal(json_array_size(json_object_get(two, "alarms")), 0);
    assert_one_old_alarm(json_object_get(records, "subcloud/oslo/verdicts/a.b"), "280.002");
    assert_json(json_incref(json_object_get(records, "subcloud/oslo/verdicts")), "{'alarms': []}");
    assert_int_equal(core->fleet.alarms.count, 2);
    json_decref(records);
    core_free(core);
}

static void keep_first(struct core *core, const struct action *action, void *records)
{
    json_t *latest = json_object();
    store(core, action, latest);
    json_object_update_missing(records, latest);
    json_decref(latest);
}

/* The split is stored before any host is assessed, and a crash may come right after it. */
static void the_split_does_not_spend_a_hold(void **state)
{
    (void)state;
    struct core *core = core_new(1, NOW);
    load(core, "subcloud/oslo", "{}");
    load(core, "subcloud/oslo/host/a", "{'key': 'key-1'}");
    load(core, "subcloud/oslo/verdicts", "{'hosts': {'a': {'held': true}}, 'alarms': []}");
    json_t *records = json_object();
    core_start(core, NOW);
    run(core, keep_first, records);
    assert_true(json_get_flag(json_object_get(records, "subcloud/oslo/host/a/verdicts"), "held"));
    json_decref(records);
    core_free(core);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_split_and_nothing_is_raised_anew),
        cmocka_unit_test(the_split_does_not_spend_a_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
