/* The keys `enabled` and `running` of the kind `service`. */
#include <stdio.h>

#include "verdict_of.h"

#define WELL "'running':true,'ready':true,'changed':[],'active':'active'"

static void each_state_of_a_unit_file_is_judged(NO_STATE)
{
    static const struct {
        const char *state;
        enum status if_enabled, if_disabled;
    } rows[] = {
        {"enabled", STATUS_IN_SYNC, STATUS_OUT_OF_SYNC},
        {"enabled-runtime", STATUS_OUT_OF_SYNC, STATUS_IN_SYNC},
        {"disabled", STATUS_OUT_OF_SYNC, STATUS_IN_SYNC},
        {"linked", STATUS_OUT_OF_SYNC, STATUS_IN_SYNC},
        {"masked", STATUS_OUT_OF_SYNC, STATUS_IN_SYNC},
        {"not-found", STATUS_OUT_OF_SYNC, STATUS_IN_SYNC},
        {"static", STATUS_OUT_OF_SYNC, STATUS_OUT_OF_SYNC},
        {"indirect", STATUS_OUT_OF_SYNC, STATUS_OUT_OF_SYNC},
        {"generated", STATUS_OUT_OF_SYNC, STATUS_OUT_OF_SYNC},
        {"bad", STATUS_OUT_OF_SYNC, STATUS_OUT_OF_SYNC},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        char facts[200];
        snprintf(facts, sizeof(facts), "{" WELL ",'unit_file':'%s'}", rows[i].state);
        assert_verdict(&service_kind, "{'unit':'till','enabled':true}", facts, rows[i].if_enabled,
                       "till");
        assert_verdict(&service_kind, "{'unit':'till','enabled':false}", facts, rows[i].if_disabled,
                       "till");
    }
}

static void only_an_idle_unit_is_stopped(NO_STATE)
{
    const char *spec = "{'unit':'till','running':false}";
    assert_verdict(&service_kind, spec, "{'running':false,'active':'failed'}", STATUS_IN_SYNC,
                   "till is stopped");
    assert_verdict(&service_kind, spec, "{'running':false,'active':'activating'}",
                   STATUS_OUT_OF_SYNC, "till is activating, expected stopped");
    assert_verdict(&service_kind, spec, "{" WELL "}", STATUS_OUT_OF_SYNC, "till is running");
}

static void facts_without_the_asked_state_are_not_judged(NO_STATE)
{
    assert_verdict(&service_kind, "{'unit':'till','enabled':true}", "{" WELL "}", STATUS_UNKNOWN,
                   "makes no sense");
    assert_verdict(&service_kind, "{'unit':'till','running':false}", "{'running':false}",
                   STATUS_UNKNOWN, "makes no sense");
}

static void assert_refused_at(const char *keys, const char *pointer)
{
    struct error err = {0};
    json_t *spec = json_literal(keys);
    assert_int_equal(service_kind.validate(spec, &err), -1);
    assert_string_equal(err.pointer, pointer);
    json_decref(spec);
}

static void keys_that_do_not_go_together_are_refused(NO_STATE)
{
    assert_refused_at("{'pid':['a'],'restart':['b'],'enabled':true}", "/enabled");
    assert_refused_at("{'pid':['a'],'restart':['b'],'running':false}", "/running");
    assert_refused_at("{'unit':'a','running':false,'watch':['/a']}", "/watch");
}

static bool clash(const char *keys, const char *other_keys)
{
    json_t *spec = json_literal(keys), *other = json_literal(other_keys);
    bool clashes = service_kind.contradicts(spec, other);
    json_decref(spec);
    json_decref(other);
    return clashes;
}

static void opposite_states_of_one_unit_clash(NO_STATE)
{
    assert_true(clash("{'unit':'a'}", "{'unit':'a','running':false}"));
    assert_true(clash("{'unit':'a','enabled':true}", "{'unit':'a','enabled':false}"));
    assert_false(clash("{'unit':'a'}", "{'unit':'a','enabled':false}"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_of_a_unit_file_is_judged),
        cmocka_unit_test(only_an_idle_unit_is_stopped),
        cmocka_unit_test(facts_without_the_asked_state_are_not_judged),
        cmocka_unit_test(keys_that_do_not_go_together_are_refused),
        cmocka_unit_test(opposite_states_of_one_unit_clash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
