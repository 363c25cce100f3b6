#include "base/text.h"
#include "unit.h"

static void assert_cleaned(const char *text, size_t size, const char *expected)
{
    char out[64];
    text_clean(out, size, text, strlen(text));
    assert_string_equal(out, expected);
}

static void only_plain_text_is_left(NO_STATE)
{
    assert_cleaned("Zürich", 64, "Zürich");
    assert_cleaned("a\nb\tc", 64, "a b c");
    assert_cleaned("a\x1b[2Jb\x7f", 64, "a[2Jb");
    assert_cleaned("x\xc2\x9by", 64, "xy");
    assert_cleaned("x\xe2\x80\xaey\xe2\x80\xacz", 64, "xyz");
    assert_cleaned("x\xffy", 64, "x?y");
}

static void a_cut_is_marked_and_splits_no_character(NO_STATE)
{
    assert_cleaned("0123456789", 8, "0123...");
    for (size_t size = 8; size < 20; size++) {
        static const char text[] = "€€€€€€€€€€";
        char out[20];
        text_clean(out, size, text, strlen(text));
        assert_true(strlen(out) < size && text_is_utf8(out, strlen(out)));
    }
}

static void disguised_bytes_are_not_utf8(NO_STATE)
{
    assert_false(text_is_utf8("\xc0\xaf", 2));
    assert_false(text_is_utf8("\xed\xa0\x80", 3));
    assert_false(text_is_utf8("\xe2\x82", 2));
    assert_false(text_is_utf8("a\0b", 3));
}

static void names_cannot_be_paths_or_options(NO_STATE)
{
    struct error err;
    assert_int_equal(name_check("check", "l3-agent_2.conf", &err), 0);
    assert_int_equal(host_name_check("fd00::2", &err), 0);
    static const char *const names[] = {"", "..", "-rf", "a/b", "a b", "fd00::2"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        assert_int_equal(name_check("check", names[i], &err), -1);
}

static void counts_read_as_english(NO_STATE)
{
    assert_string_equal(count_of(1, "host").text, "1 host");
    assert_string_equal(count_of(1412000, "host").text, "1,412,000 hosts");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_plain_text_is_left),
        cmocka_unit_test(a_cut_is_marked_and_splits_no_character),
        cmocka_unit_test(disguised_bytes_are_not_utf8),
        cmocka_unit_test(names_cannot_be_paths_or_options),
        cmocka_unit_test(counts_read_as_english),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
