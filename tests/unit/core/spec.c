/* Fleet files, as far as they can be judged without a fleet. */
#include "core/plan.h"
#include "json_literal.h"

static void a_mistake_is_located_and_explained(NO_STATE)
{
    static const char *const cases[][3] = {
        {"{'check': {}}", "/check", "\"checks\""},
        {"{'checks': {'a': {'kind': 'fiel'}}}", "/checks/a/kind", "\"file\""},
        {"{'checks': {'a': {'knd': 'file'}}}", "/checks/a/knd", "\"kind\""},
        {"{'checks': {'a': {'kind': 'file', 'path': '/${user}'}}}", "/checks/a/path", "variable"},
        {"{'checks': {'a': {'kind': 'file', 'path': '/a', 'select': '='}}}", "/checks/a/select",
         "selector"},
        {"{'checks': {'a': {'kind': 'command', 'run': ['a'], 'from': 'controller'}}}",
         "/checks/a/from", "never from the controller"},
        {"{'groups': {'a': {'heartbeat': {'fail_after': '6'}}}}", "/groups/a/heartbeat/fail_after",
         "less than"},
        {"{'groups': {'a': {'heartbeat': {'networks': {'b': 'name:1'}}}}}",
         "/groups/a/heartbeat/networks/b", "IP address"},
        {"{'groups': {'a': {'window': {'from': '1:00', 'to': '01:00'}}}}", "/groups/a/window/to",
         "never opens"},
        {"{'groups': {'a': {'window': {'to': '24:01'}}}}", "/groups/a/window/to", "time of day"},
        {"{'subclouds': {'a': {'timezone': '../../etc/shadow'}}}", "/subclouds/a/timezone",
         "timezone"},
        {"{'subclouds': {'a': {'labels': {'host': 'b'}}}}", "/subclouds/a/labels/host",
         "cannot be a label"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;
        json_t *document = json_literal(cases[i][0]);
        assert_null(fleet_file_read(document, &err));
        assert_string_equal(err.pointer, cases[i][1]);
        assert_contains(err.text, cases[i][2]);
        json_decref(document);
    }
}

static void equal_meanings_are_stored_alike(NO_STATE)
{
    struct error err;
    json_t *written = json_literal("{'address': '[fd00::2]', 'labels': {}, 'group': null}");
    assert_json(subcloud_spec_read(written, &err), "{'address': 'fd00::2'}");
    json_decref(written);
}

static void readers_see_no_content_or_command(NO_STATE)
{
    struct error err;
    struct check_spec spec;
    json_t *check = json_literal("{'kind': 'file', 'path': '/a', 'content': 'b', 'fix': ['c']}");
    assert_int_equal(check_spec_decode(check, &spec, &err), 0);
    assert_json(check_spec_redact(&spec), "{'kind': 'file', 'path': '/a'}");
    check_spec_fini(&spec);
    json_decref(check);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mistake_is_located_and_explained),
        cmocka_unit_test(equal_meanings_are_stored_alike),
        cmocka_unit_test(readers_see_no_content_or_command),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
