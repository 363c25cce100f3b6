/* Selectors and variables, on one host. */
#include "core/spec/expand.h"
#include "json_literal.h"

static struct target_info target_new(void)
{
    return (struct target_info){.subcloud = "berlin-1",
                                .group = "stores",
                                .host = "node-2",
                                .address = "fd00::2",
                                .subcloud_labels = json_literal("{'region': 'eu', 'role': 'edge'}"),
                                .host_labels =
                                    json_literal("{'role': 'worker', 'odd': '${host}'}")};
}

static void target_fini(struct target_info *target)
{
    json_decref(target->subcloud_labels);
    json_decref(target->host_labels);
}

static bool selects(const char *text)
{
    struct error err;
    struct selector *selector;
    struct target_info target = target_new();
    assert_int_equal(selector_parse(text, &selector, &err), 0);
    bool matches = selector_matches(selector, &target);
    selector_free(selector);
    target_fini(&target);
    return matches;
}

static void every_term_must_hold(NO_STATE)
{
    assert_true(selects(""));
    assert_true(selects("subcloud=berlin-*, group=core|stores, host=node-[12]"));
    assert_true(selects("region, !gpu, gpu!=yes, role=worker"));
    assert_false(selects("role=edge"));
    assert_false(selects("region=eu,gpu"));
    assert_false(selects("region!=us|eu"));
    assert_false(selects("!region"));
}

static void a_bad_selector_never_selects_everything(NO_STATE)
{
    static const char *const texts[] = {",",    "a,",      "=b", "a=",  "a=b|",
                                        "a==b", "a=b c=d", "!",  "!a=b"};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        struct error err;
        struct selector *selector;
        assert_int_equal(selector_parse(texts[i], &selector, &err), -1);
        assert_contains(err.text, "bad selector");
    }
}

static json_t *expanded(const char *text, struct error *err)
{
    struct target_info target = target_new();
    json_t *value = json_literal(text), *result = expand(value, &target, err);
    json_decref(value);
    target_fini(&target);
    return result;
}

static void variables_expand_once(NO_STATE)
{
    struct error err;
    assert_json(expanded("['${subcloud}/${host}', '${address}:443', '${labels.role}']", &err),
                "['berlin-1/node-2', '[fd00::2]:443', 'worker']");
    assert_json(expanded("'$${host} $HOME ${labels.odd}'", &err), "'${host} $HOME ${host}'");
}

static void a_variable_without_a_value_is_an_error(NO_STATE)
{
    struct error err;
    assert_null(expanded("['a', '${labels.gpu}']", &err));
    assert_contains(err.text, "${labels.gpu} has no value");
    assert_null(expanded("'${hots}'", &err));
    assert_contains(err.text, "\"host\"");
    assert_null(expanded("'${host'", &err));
    assert_contains(err.text, "not closed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_term_must_hold),
        cmocka_unit_test(a_bad_selector_never_selects_everything),
        cmocka_unit_test(variables_expand_once),
        cmocka_unit_test(a_variable_without_a_value_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
