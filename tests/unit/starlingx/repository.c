#include "starlingx/services/repository.h"

#include "json_literal.h"

#define ROW(version, state, more)                                              \
    "'s-" version "': {'release_id': 's-" version "', 'sw_version': '" version \
    "', 'state': '" state "'" more "}"
#define BASE ROW("24.09.0", "deployed", "")

/* Each example is rows, a key of their facts, and its value. */
static void expect_usm(const char *const example[3])
{
    json_t *rows = json_literal(example[0]), *facts = usm_facts(rows);
    json_t *value = json_object_get(facts, example[1]);
    assert_json(value ? json_incref(value) : json_null(), example[2]);
    json_decref(rows);
    json_decref(facts);
}

static void the_base_is_the_latest_image_of_the_running_release(NO_STATE)
{
    static const char *const examples[][3] = {
        {"{" BASE "," ROW("25.09.0", "available", "") "}", "releases", "['24.09']"},
        {"{" ROW("22.12.3", "unavailable", "") "," BASE "}", "base",
         "{'id': 's-24.09.0', 'version': '24.09.0'}"},
        {"{" BASE "," ROW("24.09.2", "deployed", ", 'prepatched_iso': true") "}", "base",
         "{'id': 's-24.09.2', 'version': '24.09.2'}"},
        {"{" BASE "," ROW("24.09.1", "deployed", "") "," ROW("24.09.2", "unavailable", "") "}",
         "patches", "{}"},
        {"{" ROW("24.09.1", "deployed", "") "}", "base", "null"},
    };
    for (size_t i = 0; i < ARRAY_LEN(examples); i++)
        expect_usm(examples[i]);
}

static void each_state_of_usm_has_its_place(NO_STATE)
{
    static const char *const examples[][3] = {
        {"{" BASE "," ROW("24.09.1", "committed", "") "," ROW("24.09.2", "uploading", "") "}",
         "patches", "{'s-24.09.1': {'state': 'installed'}}"},
        {"{" BASE "," ROW("24.09.1", "novel", "") "}", "patches",
         "{'s-24.09.1': {'state': 'partial', 'detail': 'novel'}}"},
        {"{" BASE "," ROW("24.09.1", "deployed", "") "}", "uncommitted", "null"},
        {"{" BASE "," ROW("24.09.1", "removing", "") "}", "deployment", "'s-24.09.1'"},
        {"{" BASE "," ROW("25.09.0", "deploying", "") "}", "deployment", "'s-25.09.0'"},
        {"{" BASE "," ROW("25.09.0", "available", "") "," ROW("25.09.1", "available", "") "}",
         "stored", "{}"},
        {"{" BASE "," ROW("24.09.1", "upload-failed",
                          "") "," ROW("25.09.0", "available", ", 'requires': ['s-24.09.1']") "}",
         "stored", "{'s-24.09.1': ['s-25.09.0']}"},
    };
    for (size_t i = 0; i < ARRAY_LEN(examples); i++)
        expect_usm(examples[i]);
}

static void sw_patch_is_read_for_the_active_load(NO_STATE)
{
    json_t *rows =
        json_literal("{'A': {'patchstate': 'Committed'}, 'B': {'patchstate': 'Applied'},"
                     " 'C': {'patchstate': 'Partial-Remove'}, 'D': {'patchstate': 'Available'},"
                     " 'E': {'patchstate': 'Available', 'sw_version': '24.03', 'status': 'DEV',"
                     "       'requires': ['D']},"
                     " 'F': {'patchstate': 'n/a'}, '../G': {'patchstate': 'Available'}}");
    assert_json(sw_patch_facts(rows, "22.12"),
                "{'payload': 'ostree', 'releases': ['22.12'], 'patches': {"
                "  'A': {'state': 'installed'}, 'B': {'state': 'installed'},"
                "  'C': {'state': 'partial', 'detail': 'Partial-Remove'},"
                "  'F': {'state': 'partial', 'detail': 'n/a'}},"
                " 'stored': {'D': ['E']}, 'uncommitted': {'B': true}, 'unreleased': ['E']}");
    json_decref(rows);
}

static void a_release_is_the_first_two_numbers(NO_STATE)
{
    assert_true(usm_is_same_release("24.09", "24.09.10"));
    assert_false(usm_is_same_release("24.09.1", "24.091"));
    assert_false(usm_is_same_release("", "24.09"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_base_is_the_latest_image_of_the_running_release),
        cmocka_unit_test(each_state_of_usm_has_its_place),
        cmocka_unit_test(sw_patch_is_read_for_the_active_load),
        cmocka_unit_test(a_release_is_the_first_two_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
