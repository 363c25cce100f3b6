#include "pure/probe_quota.h"

#include "base/rng.h"
#include "unit.h"

#define FILES_MAX 2 /* Of one probe. */

static size_t held_in_all(const struct probe_quota *quota)
{
    size_t sum = 0;
    for (size_t i = 0; i < LAST_TRY_COUNT; i++)
        sum += quota->in_use[i];
    return sum;
}

static void capacity_holds_and_no_standing_is_shut_out(void **state)
{
    (void)state;
    struct rng rng = {1};
    for (size_t capacity = PROBE_QUOTA_CAPACITY_MIN; capacity < 200; capacity++) {
        struct probe_quota quota = {.capacity = capacity};
        for (int step = 0; step < 1000; step++) {
            enum last_try last_try = (enum last_try)rng_between(&rng, 0, LAST_TRY_COUNT - 1);
            size_t files = (size_t)rng_between(&rng, 1, FILES_MAX);
            if (rng_between(&rng, 0, 50) == 0)
                quota.in_use[last_try] = 0;
            if (probe_quota_allows(&quota, last_try, files))
                quota.in_use[last_try] += files;
            else
                assert_true(quota.in_use[last_try] > 0);
            assert_true(held_in_all(&quota) <= capacity);
        }
    }
}

static size_t fill(struct probe_quota *quota, enum last_try last_try)
{
    while (probe_quota_allows(quota, last_try, 1))
        quota->in_use[last_try]++;
    return quota->in_use[last_try];
}

static void a_quarter_is_kept_for_those_that_answer(void **state)
{
    (void)state;
    struct probe_quota quota = {.capacity = 800};
    assert_int_equal(fill(&quota, LAST_TRY_FAILED), 500);
    assert_int_equal(fill(&quota, LAST_TRY_NONE), 100);
    assert_int_equal(fill(&quota, LAST_TRY_ANSWERED), 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(capacity_holds_and_no_standing_is_shut_out),
        cmocka_unit_test(a_quarter_is_kept_for_those_that_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
