#include "unit.h"

#include <stdlib.h>

#include "link/wire/token.h"

static const char *const addresses[] = {"[2001:db8::1]:7441", "muster.example.org:7441", NULL};

static char *example(const char *secret, const char *const *to)
{
    struct digest authority = digest_of("ca", 2);
    return token_write(&authority, secret, to);
}

static void a_token_is_one_safe_word_that_reads_back(NO_STATE)
{
    static const char *const secrets[] = {"a", "ab", "abc"}; /* Each remainder of base64. */
    for (size_t i = 0; i < ARRAY_LEN(secrets); i++) {
        struct error err;
        char *text = example(secrets[i], addresses);
        assert_int_equal(name_check("token", text, &err), 0);

        char *pasted = xasprintf(" %s\r\n", text);
        struct token *token = token_read(pasted, &err);
        assert_non_null(token);
        assert_string_equal(token->authority.hex, digest_of("ca", 2).hex);
        assert_string_equal(token->secret, secrets[i]);
        assert_int_equal(json_array_size(token->addresses), 2);
        assert_string_equal(json_string_value(json_array_get(token->addresses, 1)), addresses[1]);
        token_free(token);
        free(pasted);
        free(text);
    }
}

static void every_truncation_and_every_typo_is_refused(NO_STATE)
{
    struct error err;
    char *text = example("secret", addresses);
    for (size_t at = strlen("muster1."); text[at]; at++) {
        char right = text[at];
        text[at] = '\0';
        assert_null(token_read(text, &err));
        assert_contains(err.text, "truncated");
        text[at] = right == 'A' ? 'B' : 'A';
        assert_null(token_read(text, &err));
        assert_contains(err.text, right == '.' ? "truncated" : "mistyped");
        text[at] = right;
    }
    free(text);
}

static void other_text_is_refused_without_being_quoted(NO_STATE)
{
    struct error err;
    assert_null(token_read("hunter2", &err));
    assert_contains(err.text, "not a join token");
    assert_null(strstr(err.text, "hunter2"));

    char *nowhere = example("secret", &addresses[2]);
    assert_null(token_read(nowhere, &err));
    assert_contains(err.text, "no address");
    free(nowhere);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_one_safe_word_that_reads_back),
        cmocka_unit_test(every_truncation_and_every_typo_is_refused),
        cmocka_unit_test(other_text_is_refused_without_being_quoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
