#include "checks/kinds.h"
#include "unit.h"

#define FROM_MS (20000 * DAY_MS)

/* Of a certificate that lasts 100 days. */
static struct verdict judged_on_day(int64_t day, const char *issuer, const char *problem)
{
    struct verdict verdict = {.valid_until_wall_ms = NEVER};
    json_t *facts = json_pack("{ss* ss*}", "issuer", issuer, "problem", problem);
    json_put_int(facts, "from", FROM_MS);
    json_put_int(facts, "until", FROM_MS + 100 * DAY_MS);
    dc_cert_kind.judge(NULL, facts, FROM_MS + day * DAY_MS, &verdict);
    json_decref(facts);
    return verdict;
}

static void time_alone_makes_it_overdue_and_then_expired(void **state)
{
    (void)state;
    struct verdict fresh = judged_on_day(84, "root", NULL), late = judged_on_day(85, "root", NULL);
    assert_int_equal(fresh.status, STATUS_IN_SYNC);
    assert_int_equal(fresh.valid_until_wall_ms, FROM_MS + 85 * DAY_MS);
    assert_int_equal(late.status, STATUS_OUT_OF_SYNC);
    assert_int_equal(late.expiry, EXPIRY_SOON);
    assert_int_equal(late.valid_until_wall_ms, late.expires_wall_ms);
    assert_int_equal(judged_on_day(100, "root", NULL).expiry, EXPIRY_PAST);
}

static void a_problem_condemns_and_missing_facts_prove_nothing(void **state)
{
    (void)state;
    assert_int_equal(judged_on_day(1, "root", "another root").status, STATUS_OUT_OF_SYNC);
    assert_int_equal(judged_on_day(1, NULL, NULL).status, STATUS_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_alone_makes_it_overdue_and_then_expired),
        cmocka_unit_test(a_problem_condemns_and_missing_facts_prove_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
