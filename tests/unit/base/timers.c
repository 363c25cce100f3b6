#include "base/timers.h"
#include "base/rng.h"
#include "unit.h"

#define TIMER_COUNT 200

struct firings {
    size_t count;
    int64_t latest_ms;
};

static void note(void *context, struct timer *timer)
{
    struct firings *firings = context;
    assert_true(timer->at_ms >= firings->latest_ms && !timer->slot);
    *firings = (struct firings){firings->count + 1, timer->at_ms};
}

static void timers_fire_in_order_however_they_were_moved(NO_STATE)
{
    struct rng rng = {1};
    struct timers timers = {0};
    struct timer all[TIMER_COUNT] = {0};
    int64_t due_ms[TIMER_COUNT];
    for (size_t move = 0; move < 10 * TIMER_COUNT; move++) {
        size_t i = move < TIMER_COUNT ? move : rng_next(&rng) % TIMER_COUNT;
        due_ms[i] = move % 5 == 0 ? NEVER : rng_between(&rng, 0, 1000);
        all[i].fire = note;
        timers_set(&timers, &all[i], due_ms[i]);
    }
    size_t early = 0, set = 0;
    for (size_t i = 0; i < TIMER_COUNT; i++) {
        early += due_ms[i] <= 500;
        set += due_ms[i] != NEVER;
    }

    struct firings firings = {0};
    timers_fire(&timers, 500, 3, &firings);
    assert_int_equal(firings.count, 3);
    timers_fire(&timers, 500, SIZE_MAX, &firings);
    assert_int_equal(firings.count, early);
    timers_fire(&timers, 1000, SIZE_MAX, &firings);
    assert_int_equal(firings.count, set);
    assert_int_equal(timers_next_ms(&timers), NEVER);
    timers_fini(&timers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_in_order_however_they_were_moved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
