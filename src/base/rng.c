#include "base/rng.h"

#include <assert.h>

uint64_t rng_next(struct rng *rng)
{
    rng->state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = rng->state;
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

int64_t rng_between(struct rng *rng, int64_t low, int64_t high)
{
    assert(low <= high);
    return low + (int64_t)(rng_next(rng) % (uint64_t)(high - low + 1));
}

int64_t backoff_ms(int64_t first_ms, int64_t cap_ms, uint64_t failures)
{
    assert(first_ms > 0);
    int64_t delay_ms = first_ms;
    for (; failures > 1 && delay_ms < cap_ms; failures--)
        delay_ms *= 2;
    return delay_ms < cap_ms ? delay_ms : cap_ms;
}
