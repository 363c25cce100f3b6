#include "pure/rotation.h"

#include "unit.h"

#define FROM_MS (20000 * DAY_MS)
#define LIFE_MS (100 * DAY_MS)

static void renewals_spread_over_the_middle_of_a_life(void **state)
{
    (void)state;
    struct rng rng = {1};
    int64_t first_ms = NEVER, last_ms = 0;
    for (int i = 0; i < 1000; i++) {
        int64_t at_ms = rotation_renew_wall_ms(FROM_MS, FROM_MS + LIFE_MS, LIFE_MS, FROM_MS, &rng);
        first_ms = min_ms(first_ms, at_ms);
        last_ms = max_ms(last_ms, at_ms);
    }
    assert_int_equal((first_ms - FROM_MS) / DAY_MS, 50);
    assert_int_equal((last_ms - FROM_MS) / DAY_MS, 64);
}

static void a_certificate_from_the_future_is_replaced_at_once(void **state)
{
    (void)state;
    struct rng rng = {1};
    int64_t now_ms = FROM_MS - DAY_MS;
    assert_int_equal(rotation_renew_wall_ms(FROM_MS, FROM_MS + LIFE_MS, LIFE_MS, now_ms, &rng),
                     now_ms);
}

static void only_a_compromise_leaves_a_connected_host_behind(void **state)
{
    (void)state;
    assert_true(rotation_may_advance(false, 0, 0));
    assert_false(rotation_may_advance(false, 1, 365 * DAY_MS));
    assert_false(rotation_may_advance(true, 1, COMPROMISED_PHASE_MAX_MS - 1));
    assert_true(rotation_may_advance(true, 1, COMPROMISED_PHASE_MAX_MS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(renewals_spread_over_the_middle_of_a_life),
        cmocka_unit_test(a_certificate_from_the_future_is_replaced_at_once),
        cmocka_unit_test(only_a_compromise_leaves_a_connected_host_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
