/* Facts of network probes as earlier agents send them. */
#include "checks/kinds.h"
#include "json_literal.h"
#include "unit.h"

#define SPAN "'from':1,'until':9000000000000,'from_by':'web','until_by':'web'"
#define GOOD_CHAIN "'leaf':{" SPAN "},'paths':[{" SPAN "}]"

static enum status judge(const struct check_kind *kind, const char *keys, const char *found)
{
    json_t *spec = json_literal(keys), *facts = json_literal(found);
    struct verdict verdict = {0};
    kind->judge(spec, facts, 1000, &verdict);
    json_decref(facts);
    json_decref(spec);
    return verdict.status;
}

static void a_chain_found_without_starttls_is_not_judged(NO_STATE)
{
    const char *spec = "{'starttls':'smtp'}";
    assert_int_equal(judge(&tls_kind, spec, "{" GOOD_CHAIN "}"), STATUS_UNKNOWN);
    assert_int_equal(judge(&tls_kind, spec, "{'starttls':'smtp'," GOOD_CHAIN "}"), STATUS_IN_SYNC);
    assert_int_equal(judge(&tls_kind, "{}", "{" GOOD_CHAIN "}"), STATUS_IN_SYNC);
}

static void a_fraction_is_compared_without_its_digest(NO_STATE)
{
    const char *facts = "{'status':200,'body':'value','value':'1.1','number':1.1}";
    assert_int_equal(judge(&http_kind, "{'pointer':'','expect':'1.10'}", facts), STATUS_IN_SYNC);
    assert_int_equal(judge(&http_kind, "{'pointer':'','expect':'1.2'}", facts), STATUS_OUT_OF_SYNC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_found_without_starttls_is_not_judged),
        cmocka_unit_test(a_fraction_is_compared_without_its_digest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
