#include "core/admission.h"

#include "base/rng.h"
#include "unit.h"

#define FILES_MAX 2 /* Of one probe. */

static size_t held_in_all(const struct admission *admission)
{
    size_t sum = 0;
    for (size_t i = 0; i < REPUTE_COUNT; i++)
        sum += admission->held[i];
    return sum;
}

static void capacity_holds_and_no_standing_is_shut_out(void **state)
{
    (void)state;
    struct rng rng = {1};
    for (size_t capacity = ADMISSION_CAPACITY_MIN; capacity < 200; capacity++) {
        struct admission admission = {.capacity = capacity};
        for (int step = 0; step < 1000; step++) {
            enum repute repute = (enum repute)rng_between(&rng, 0, REPUTE_COUNT - 1);
            size_t files = (size_t)rng_between(&rng, 1, FILES_MAX);
            if (rng_between(&rng, 0, 50) == 0)
                admission.held[repute] = 0;
            if (admission_allows(&admission, repute, files))
                admission.held[repute] += files;
            else
                assert_true(admission.held[repute] > 0);
            assert_true(held_in_all(&admission) <= capacity);
        }
    }
}

static size_t fill(struct admission *admission, enum repute repute)
{
    while (admission_allows(admission, repute, 1))
        admission->held[repute]++;
    return admission->held[repute];
}

static void a_quarter_is_kept_for_those_that_answer(void **state)
{
    (void)state;
    struct admission admission = {.capacity = 800};
    assert_int_equal(fill(&admission, REPUTE_FAILED), 500);
    assert_int_equal(fill(&admission, REPUTE_UNTRIED), 100);
    assert_int_equal(fill(&admission, REPUTE_ANSWERED), 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(capacity_holds_and_no_standing_is_shut_out),
        cmocka_unit_test(a_quarter_is_kept_for_those_that_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
