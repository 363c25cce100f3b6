#include <string.h>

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
    assert_int_equal(late.certificate.expiry, EXPIRY_SOON);
    assert_int_equal(late.valid_until_wall_ms, late.certificate.expires_wall_ms);
    assert_int_equal(judged_on_day(100, "root", NULL).certificate.expiry, EXPIRY_PAST);
}

static void a_problem_condemns_and_missing_facts_prove_nothing(void **state)
{
    (void)state;
    assert_int_equal(judged_on_day(1, "root", "another root").status, STATUS_OUT_OF_SYNC);
    assert_int_equal(judged_on_day(1, NULL, NULL).status, STATUS_UNKNOWN);
}

static json_t *lasting(const char *name, int64_t days)
{
    return json_pack("{ss sI sI ss ss}", "name", name, "from", (json_int_t)FROM_MS, "until",
                     (json_int_t)(FROM_MS + days * DAY_MS), "from_by", name, "until_by", name);
}

/* A subcloud's chain under its issuer. All three begin on day 0, and last these many days. */
static json_t *chain(int64_t leaf, int64_t intermediate, int64_t root)
{
    int64_t least = min_ms(leaf, min_ms(intermediate, root));
    return json_pack("{so s[o] so so}", "leaf", lasting("leaf", leaf), "paths",
                     lasting("first to end", least), "intermediate", lasting("ca", intermediate),
                     "root", lasting("root", root));
}

/* Takes over `facts`. */
static struct verdict served_on_day(int64_t day, json_t *facts)
{
    struct verdict verdict = {.status = STATUS_UNKNOWN, .valid_until_wall_ms = NEVER};
    dc_cert_kind.judge(NULL, facts, FROM_MS + day * DAY_MS, &verdict);
    json_decref(facts);
    return verdict;
}

static void an_intermediate_falls_due_quietly_long_before_it_alarms(void **state)
{
    (void)state;
    struct verdict fresh = served_on_day(200, chain(900, 300, 900));
    assert_int_equal(fresh.status, STATUS_IN_SYNC);
    assert_int_equal(fresh.valid_until_wall_ms, FROM_MS + 201 * DAY_MS);

    struct verdict due = served_on_day(201, chain(900, 300, 900));
    assert_int_equal(due.status, STATUS_OUT_OF_SYNC);
    assert_true(due.routine && due.only_aged && !due.beyond_fix);
    assert_int_equal(due.valid_until_wall_ms, FROM_MS + 285 * DAY_MS);

    struct verdict late = served_on_day(285, chain(900, 300, 900));
    assert_int_equal(late.certificate.expiry, EXPIRY_SOON);
    assert_true(!late.routine && late.only_aged && !late.beyond_fix);

    assert_int_equal(served_on_day(24, chain(900, 60, 900)).status, STATUS_IN_SYNC);
    assert_int_equal(served_on_day(25, chain(900, 60, 900)).status, STATUS_OUT_OF_SYNC);
}

static void a_new_intermediate_mends_a_leaf_but_not_a_root(void **state)
{
    (void)state;
    struct verdict leaf = served_on_day(90, chain(100, 365, 900));
    assert_true(leaf.status == STATUS_OUT_OF_SYNC && !leaf.beyond_fix);
    struct verdict root = served_on_day(90, chain(180, 365, 100));
    assert_true(root.status == STATUS_OUT_OF_SYNC && root.beyond_fix);
    assert_non_null(strstr(root.reason, "the root \"root\" runs out"));
    assert_false(served_on_day(90, chain(180, 110, 100)).beyond_fix);
    assert_true(served_on_day(-1, chain(180, 365, 900)).beyond_fix);
}

static void an_intermediate_with_senseless_dates_proves_nothing(void **state)
{
    (void)state;
    json_t *facts = chain(180, 365, 900);
    json_put_int(json_object_get(facts, "intermediate"), "until", INT64_MAX);
    assert_int_equal(served_on_day(1, facts).status, STATUS_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_alone_makes_it_overdue_and_then_expired),
        cmocka_unit_test(a_problem_condemns_and_missing_facts_prove_nothing),
        cmocka_unit_test(an_intermediate_falls_due_quietly_long_before_it_alarms),
        cmocka_unit_test(a_new_intermediate_mends_a_leaf_but_not_a_root),
        cmocka_unit_test(an_intermediate_with_senseless_dates_proves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
