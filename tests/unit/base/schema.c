#include "base/schema.h"
#include "json_literal.h"

static const struct field inner[] = {{.name = "wait", .type = FIELD_DURATION, .min = 100}, {0}};
static const struct field fields[] = {
    {.name = "name", .type = FIELD_TEXT, .flags = FIELD_REQUIRED},
    {.name = "count", .type = FIELD_COUNT, .min = 1, .max = 9},
    {.name = "enabled", .type = FIELD_FLAG},
    {.name = "tags", .type = FIELD_LIST},
    {.name = "run", .type = FIELD_ARGV},
    {.name = "retry", .type = FIELD_MAPPING, .fields = inner},
    {0},
};

static json_t *canonical(const char *text, struct error *err)
{
    json_t *written = json_literal(text), *result = schema_read(written, fields, NULL, err);
    json_decref(written);
    return result;
}

static void scalars_take_the_type_of_their_field(NO_STATE)
{
    struct error err;
    assert_json(
        canonical("{'name': '1.10', 'count': '3', 'enabled': 'yes', 'tags': 'a', 'run': null}",
                  &err),
        "{'name': '1.10', 'count': 3, 'enabled': true, 'tags': ['a']}");
}

static void a_mistake_is_located(NO_STATE)
{
    static const char *const cases[][2] = {
        {"{'name': ''}", "/name"},
        {"{'name': 'a', 'count': '10'}", "/count"},
        {"{'name': 'a', 'enabled': 'maybe'}", "/enabled"},
        {"{'name': 'a', 'run': 'ls -l'}", "/run"},
        {"{'name': 'a', 'retry': {'wait': '99ms'}}", "/retry/wait"},
        {"{'name': 'a', 'a/b': '1'}", "/a~1b"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;
        assert_null(canonical(cases[i][0], &err));
        assert_string_equal(err.pointer, cases[i][1]);
    }
}

static void a_missing_or_mistyped_key_is_named(NO_STATE)
{
    struct error err;
    assert_null(canonical("{}", &err));
    assert_contains(err.text, "name");
    assert_null(canonical("{'name': 'a', 'enabeld': 'yes'}", &err));
    assert_contains(err.text, "\"enabled\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_take_the_type_of_their_field),
        cmocka_unit_test(a_mistake_is_located),
        cmocka_unit_test(a_missing_or_mistyped_key_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
