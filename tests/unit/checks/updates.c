/* The judge of the kind `updates`. */
#include "verdict_of.h"

#define NONE "{'count':0}"
#define ONE "{'count':1,'names':['a']}"
#define FACTS(pending, held, more) \
    "{'pending':" pending ",'held':" held ",'unfinished':" NONE ",'outdated':" NONE more "}"

static void the_first_few_are_named(NO_STATE)
{
    assert_verdict(&updates_kind, "{'only':'security'}",
                   FACTS("{'count':1207,'names':['a','b','c','d','e','f']}", NONE, ""),
                   STATUS_OUT_OF_SYNC,
                   "1,207 security updates pending: a, b, c, d, e and 1,202 more");
}

static void doubtful_lists_are_never_in_sync(NO_STATE)
{
    assert_verdict(&updates_kind, "{}", FACTS(NONE, NONE, ""), STATUS_IN_SYNC, "no update is");
    assert_verdict(&updates_kind, "{}", FACTS(NONE, NONE, ",'doubt':'old'"), STATUS_UNKNOWN,
                   "cannot tell whether updates are pending: old");
    assert_verdict(&updates_kind, "{}", FACTS(ONE, NONE, ",'doubt':'old'"), STATUS_OUT_OF_SYNC,
                   "1 update pending: a; cannot tell whether more");
}

static void a_hold_counts_unless_it_is_ignored(NO_STATE)
{
    assert_verdict(&updates_kind, "{}", FACTS(NONE, ONE, ""), STATUS_OUT_OF_SYNC, "ignore_held");
    assert_verdict(&updates_kind, "{'ignore_held':true}", FACTS(NONE, ONE, ""), STATUS_IN_SYNC,
                   "1 update held back and ignored: a");
}

static void an_owed_reboot_comes_with_advice(NO_STATE)
{
    assert_verdict(&updates_kind, "{}", FACTS(NONE, NONE, ",'reboot':'why'"), STATUS_OUT_OF_SYNC,
                   "why; reboot the host, or roll this check out with `reboot: if-needed`");
}

static void odd_facts_are_unknown(NO_STATE)
{
    const char *odd[] = {"{}", FACTS("{'count':-1}", NONE, ""), FACTS(NONE, "[]", ""),
                         FACTS(NONE, NONE, ",'doubt':true"), FACTS(NONE, NONE, ",'reboot':1")};
    for (size_t i = 0; i < ARRAY_LEN(odd); i++)
        assert_verdict(&updates_kind, "{}", odd[i], STATUS_UNKNOWN, "makes no sense");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_few_are_named),
        cmocka_unit_test(doubtful_lists_are_never_in_sync),
        cmocka_unit_test(a_hold_counts_unless_it_is_ignored),
        cmocka_unit_test(an_owed_reboot_comes_with_advice),
        cmocka_unit_test(odd_facts_are_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
