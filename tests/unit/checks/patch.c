#include "checks/patch.h"

#include <stdlib.h>

#include "checks/patch_cleanup.h"
#include "unit.h"

/* With ' for ". */
static json_t *parse(const char *text)
{
    char *copy = xstrdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *value = json_loads(copy, 0, NULL);
    assert_non_null(value);
    free(copy);
    return value;
}

/* b is selected and brings a with it; c is for others; d, which requires c, was removed. */
static json_t *bound_spec(void)
{
    struct error err;
    json_t *spec = parse(
        "{'catalogue': {"
        "'b': {'state': 'Applied', 'selected': true, 'payload': 'muster', 'requires': ['a'],"
        "      'content': 'B', 'sha256': 'file-b'},"
        "'a': {'state': 'Committed', 'payload': 'muster', 'content': 'A', 'sha256': 'file-a'},"
        "'c': {'state': 'Applied', 'payload': 'muster'},"
        "'d': {'state': 'Available', 'selected': true, 'payload': 'muster', 'requires': ['c']},"
        "'o': {'state': 'Applied', 'selected': true, 'payload': 'ostree', 'sw_version': "
        "'22.12'}}}");
    assert_int_equal(patch_kind.bind(spec, &err), 0);
    return spec;
}

#define AGENT(patches) "{'payload': 'muster', 'patches': {" patches "}}"
#define HAS(id) "'" id "': {'state': 'installed'}"

static void facts_are_judged(NO_STATE)
{
    static const struct {
        const char *facts;
        enum status status;
        const char *reason;
        const char *lagging;
    } rows[] = {
        {AGENT(HAS("a") "," HAS("b")), STATUS_IN_SYNC, "every applied patch", ""},
        {AGENT(HAS("b")), STATUS_OUT_OF_SYNC, "patch a is not installed", "a"},
        {AGENT(HAS("a") "," HAS("b") "," HAS("x")), STATUS_IN_SYNC, "never applied: x", ""},
        {AGENT(HAS("a") "," HAS("b") "," HAS("d")), STATUS_OUT_OF_SYNC, "d is still", "d"},
        {AGENT(HAS("a") ", 'b': {'state': 'damaged', 'detail': '/etc/b'}"), STATUS_OUT_OF_SYNC,
         "b has been overwritten (/etc/b)", "b"},
        {AGENT(HAS("a") ", 'b': {'state': 'installed', 'content': 'X'}"), STATUS_OUT_OF_SYNC,
         "other content", "b"},
        {AGENT(HAS("a") ", 'b': {'state': 'awaiting-reboot'}"), STATUS_OUT_OF_SYNC, "reboot", "b"},
        {AGENT(HAS("a") ", 'b': 7"), STATUS_OUT_OF_SYNC, "partly", "b"},
        {"{'payload': 'ostree', 'releases': ['22.12'], 'patches': {}}", STATUS_OUT_OF_SYNC,
         "patch o is not installed", "o"},
        {"{'payload': 'ostree', 'releases': ['21.12'], 'patches': {}}", STATUS_IN_SYNC, "no patch",
         ""},
        {"{'patches': []}", STATUS_UNKNOWN, "", ""},
    };
    json_t *spec = bound_spec();
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct verdict verdict = {0};
        json_t *facts = parse(rows[i].facts);
        patch_kind.judge(spec, facts, 0, &verdict);
        assert_contains(verdict.reason, rows[i].reason);
        assert_int_equal(verdict.status, rows[i].status);
        for (const char *id = "abcdox"; *id; id++)
            assert_int_equal(patch_lags(spec, facts, (char[]){*id, '\0'}),
                             strchr(rows[i].lagging, *id) != NULL);
        json_decref(facts);
    }
    json_decref(spec);
}

static void assert_ids(json_t *input, const char *list, const char *letters)
{
    json_t *entries = json_object_get(input, list);
    assert_int_equal(json_array_size(entries), strlen(letters));
    for (size_t i = 0; letters[i]; i++)
        assert_int_equal(json_get_text(json_array_get(entries, i), "id")[0], letters[i]);
}

static void a_fix_follows_the_order_of_requirements(NO_STATE)
{
    json_t *spec = bound_spec(), *facts = parse(AGENT(HAS("c") "," HAS("d") "," HAS("x")));
    json_t *fix = patch_kind.fix_input(spec, facts),
           *prestage = patch_kind.prestage_input(spec, facts);
    json_t *files = parse("['file-a', 'file-b']");
    assert_ids(fix, "install", "ab");
    assert_ids(fix, "remove", "dc");
    assert_ids(prestage, "remove", "");
    assert_true(json_equal(json_object_get(fix, "files"), files));
    assert_true(json_equal(json_object_get(prestage, "files"), files));
    json_decref(json_pack("[ooooo]", spec, facts, fix, prestage, files));
}

/* P1 is committed and P3 was removed; U1 to U3 are USM's, and V1 is an old item for USM. */
static json_t *starlingx_spec(void)
{
    struct error err;
    json_t *spec = parse(
        "{'deleted': {'A': {}, 'B': {}, 'C': {}, 'D': {}, 'X': {}}, 'catalogue': {"
        "'P1': {'state': 'Committed', 'selected': true, 'payload': 'ostree', 'sw_version': "
        "'22.12'},"
        "'P3': {'state': 'Available', 'payload': 'ostree', 'sw_version': '22.12'},"
        "'U1': {'state': 'Committed', 'selected': true, 'payload': 'usm', 'sw_version': '24.09.1',"
        "       'requires': ['acme-24.09.0']},"
        "'U2': {'state': 'Applied', 'selected': true, 'payload': 'usm', 'sw_version': '24.09.10',"
        "       'requires': ['U1']},"
        "'U3': {'state': 'Applied', 'selected': true, 'payload': 'usm', 'sw_version': '22.12.1'},"
        "'V1': {'state': 'Applied', 'selected': true, 'payload': 'ostree', 'sw_version': '25.09'}"
        "}}");
    assert_int_equal(patch_kind.bind(spec, &err), 0);
    return spec;
}

#define SW_PATCH(more) \
    "{'payload': 'ostree', 'releases': ['22.12'], 'patches': {" HAS("P1") "}" more "}"
#define USM(name, release, number, patches, more)                                \
    "{'payload': 'usm', 'releases': ['" release "'], 'patches': {" patches "}, " \
    "'base': {'id': '" name "-" release number "', 'version': '" release number "'}" more "}"

static void subclouds_are_judged(NO_STATE)
{
    static const struct {
        const char *facts;
        enum status status;
        const char *reason;
    } rows[] = {
        {SW_PATCH(""), STATUS_IN_SYNC, "every applied patch is installed"},
        {SW_PATCH(", 'uncommitted': {'P1': true}"), STATUS_OUT_OF_SYNC,
         "patch P1 is committed in Muster, but only applied there"},
        {SW_PATCH(", 'uncommitted': {'P1': true}, 'unreleased': ['D']"), STATUS_IN_SYNC,
         "every applied patch is installed; it can commit nothing while it has D, which is not "
         "REL"},
        {SW_PATCH(", 'unreleased': ['D'], 'stored': {'P3': [], 'NEW': []}"), STATUS_IN_SYNC,
         "every applied patch is installed"},
        {SW_PATCH(", 'stored': {'X': []}"), STATUS_OUT_OF_SYNC,
         "patch X is deleted in Muster, but still stored there"},
        {USM("acme", "24.09", ".0", "", ""), STATUS_OUT_OF_SYNC,
         "patch U1 is not installed; patch U2 is not installed"},
        {USM("acme", "24.09", ".2", "", ""), STATUS_OUT_OF_SYNC, "patch U2 is not installed"},
        {USM("acme", "24.09", ".10", "", ""), STATUS_IN_SYNC, "no patch is applied"},
        {USM("other", "24.09", ".0", "", ""), STATUS_IN_SYNC, "no patch is applied"},
        {USM("acme", "25.09", ".0", "", ""), STATUS_OUT_OF_SYNC, "patch V1 is not installed"},
        {USM("acme", "24.09", ".0", HAS("U1") "," HAS("U2"), ""), STATUS_IN_SYNC,
         "every applied patch is installed"},
        {USM("acme", "26.03", ".0", "", ", 'deployment': 'acme-26.09.0'"), STATUS_OUT_OF_SYNC,
         "the deployment of acme-26.09.0 is open"},
    };
    json_t *spec = starlingx_spec();
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        struct verdict verdict = {0};
        json_t *facts = parse(rows[i].facts);
        patch_kind.judge(spec, facts, 0, &verdict);
        assert_string_equal(verdict.reason, rows[i].reason);
        assert_int_equal(verdict.status, rows[i].status);
        assert_false(patch_lags(spec, facts, "P1") || patch_lags(spec, facts, "P3"));
        json_decref(facts);
    }
    json_decref(spec);
}

static void a_cleanup_spares_what_is_still_required(NO_STATE)
{
    static const char *const rows[][2] = {
        {SW_PATCH(", 'stored': {'A': ['B', 'C'], 'B': ['C'], 'C': []}"),
         "{'delete': ['C', 'B', 'A'], 'commit': []}"},
        {SW_PATCH(", 'stored': {'A': ['B'], 'B': ['NEW'], 'NEW': [], 'C': ['P1'], 'D': []}"),
         "{'delete': ['D'], 'commit': []}"},
        {SW_PATCH(", 'stored': {'A': ['B'], 'B': ['A'], 'C': [7]}"),
         "{'delete': [], 'commit': []}"},
        {SW_PATCH(", 'stored': {'D': []}, 'unreleased': ['D'], 'uncommitted': {'P1': true}"),
         "{'delete': ['D'], 'commit': ['P1']}"},
        {SW_PATCH(", 'stored': {'P3': []}, 'unreleased': ['P3'], 'uncommitted': {'P1': true}"),
         "{'delete': [], 'commit': [], 'blocker': 'P3'}"},
    };
    json_t *spec = starlingx_spec();
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        json_t *facts = parse(rows[i][0]), *expected = parse(rows[i][1]);
        json_t *cleanup = patch_cleanup(spec, facts);
        assert_true(json_equal(cleanup, expected));
        json_decref(json_pack("[ooo]", facts, expected, cleanup));
    }
    json_decref(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(facts_are_judged),
        cmocka_unit_test(a_fix_follows_the_order_of_requirements),
        cmocka_unit_test(subclouds_are_judged),
        cmocka_unit_test(a_cleanup_spares_what_is_still_required),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
