#include "base/json_foreign.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "unit.h"

static json_t *parse(const char *text, size_t *values_left, struct error *err)
{
    struct buf bytes = {0};
    buf_add_text(&bytes, text);
    json_t *document = json_foreign_parse(&bytes, values_left, err);
    buf_fini(&bytes);
    return document;
}

static void expect_text(const char *json, const char *expected)
{
    struct error err;
    json_t *document = parse(json, &(size_t){JSON_FOREIGN_VALUES_MAX}, &err);
    assert_non_null(document);
    char *text = json_foreign_text(document);
    assert_string_equal(text, expected);
    free(text);
    json_decref(document);
}

static void expect_invalid(const char *json)
{
    struct error err;
    assert_null(parse(json, &(size_t){JSON_FOREIGN_VALUES_MAX}, &err));
    assert_int_equal(err.kind, ERROR_INVALID);
}

static void values_keep_their_meaning(NO_STATE)
{
    expect_text("\uFEFF 18446744073709551615 ", "18446744073709551615");
    expect_text("[1.10, 1e400, 1E-400, -9223372036854775809]",
                "[1.1,1e400,1E-400,-9223372036854775809]");
    expect_text("{\"b\": 1, \"a\\u0000\": \"\\u0000\", \"b\": 2}",
                "{\"a\\u0000\":\"\\u0000\",\"b\":2}");
    expect_text("\"\\ud83d\\ude00 \\ude00\\ud83d\"", "\U0001F600 \uFFFD\uFFFD");
    expect_text("\"\\\\u0000 \\\" 1e400 [\"", "\\u0000 \" 1e400 [");
}

static void bad_json_stays_bad(NO_STATE)
{
    static const char *const bad[] = {
        "",       "{1e400: 1}", "01e400", "1e400.",  "[1e400 1]", "+1e400",     "]",
        "\"\\",   "\"\\u00",    "\"a",    "\\u0000", "NaN",       "[1,]",       "\"\\u00g0\"",
        "1e400x", "[\uFEFF]",   "-",      "1.e400",  "\"\xff\"",  "1e400 1e400"};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        expect_invalid(bad[i]);

    struct error err;
    char with_nul[] = "1\0002";
    struct buf bytes = {.data = with_nul, .length = sizeof(with_nul) - 1};
    assert_null(json_foreign_parse(&bytes, &(size_t){9}, &err));
}

static char *nested(size_t depth, const char *core)
{
    struct buf text = {0};
    for (size_t i = 0; i < depth; i++)
        buf_add_char(&text, '[');
    buf_add_text(&text, core);
    for (size_t i = 0; i < depth; i++)
        buf_add_char(&text, ']');
    return buf_take(&text);
}

static void what_is_too_deep_is_checked_but_not_kept(NO_STATE)
{
    char *whole = nested(JSON_FOREIGN_DEPTH_MAX, "1"),
         *cut = nested(JSON_FOREIGN_DEPTH_MAX, "null");
    char *deep = nested(10000, "1"), *bad = nested(10000, "1,");
    expect_text(whole, whole);
    expect_text(deep, cut);
    expect_invalid(bad);
    free(whole);
    free(cut);
    free(deep);
    free(bad);
}

static void values_are_paid_for(NO_STATE)
{
    struct error err;
    size_t values_left = 11;
    json_decref(parse("{\"a\": 1, \"b\": \",,,,\"}", &values_left, &err));
    assert_int_equal(values_left, 4);
    assert_null(parse("[1, 2]", &values_left, &err));
    assert_int_equal(err.kind, ERROR_FAILED);
}

static bool are_equal(const char *served, const char *expected)
{
    struct error err;
    json_t *value = parse(served, &(size_t){9}, &err);
    char *number = json_foreign_number(value);
    char *left = decimal_canonical(number), *right = decimal_canonical(expected);
    bool equal = text_equal(left, right);
    free(right);
    free(left);
    free(number);
    json_decref(value);
    return equal;
}

static void numbers_are_equal_by_their_exact_value(NO_STATE)
{
    static const char *const equal[][2] = {{"1500", "1.5e3"},
                                           {"-0.0", "0"},
                                           {"0.00120", "12E-4"},
                                           {"1e23", "100000000000000000000000"},
                                           {"18446744073709551615", "1.8446744073709551615e+19"},
                                           {"9223372036854775807", "9223372036854775807.0"},
                                           {"0.10000000000000001", "0.1"},
                                           {"0.30000000000000004", "0.30000000000000004"},
                                           {"1e99999999999999999999", "1e99999999999999999999"}};
    static const char *const unequal[][2] = {{"9007199254740993", "9007199254740992"},
                                             {"9007199254740993.0", "9007199254740992"},
                                             {"1e23", "99999999999999991611392"},
                                             {"0.30000000000000004", "0.3"},
                                             {"0.1", "0.1000000000000000000001"},
                                             {"1e400", "1e401"},
                                             {"1e-400", "0"},
                                             {"1", "-1"},
                                             {"1", "one"}};
    for (size_t i = 0; i < ARRAY_LEN(equal); i++)
        assert_true(are_equal(equal[i][0], equal[i][1]));
    for (size_t i = 0; i < ARRAY_LEN(unequal); i++)
        assert_false(are_equal(unequal[i][0], unequal[i][1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_keep_their_meaning),
        cmocka_unit_test(bad_json_stays_bad),
        cmocka_unit_test(what_is_too_deep_is_checked_but_not_kept),
        cmocka_unit_test(values_are_paid_for),
        cmocka_unit_test(numbers_are_equal_by_their_exact_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
