#include "pure/probe_quota.h"

/* How long a probe may keep its files while others wait for them, unless its target has failed
 * before. It is then stopped with no verdict, and queued again among the failed. */
#define PATIENCE_MS (2 * SECOND_MS)

/* The divisor of the capacity that gives each class's reserved share: 4 is a quarter. */
static const size_t shares[LAST_TRY_COUNT] = {
    [LAST_TRY_ANSWERED] = 4, [LAST_TRY_NONE] = 8, [LAST_TRY_FAILED] = 8};

bool probe_quota_allows(const struct probe_quota *quota, enum last_try last_try, size_t files)
{
    size_t spoken_for = 0;
    for (size_t each = 0; each < LAST_TRY_COUNT; each++) {
        size_t in_use = quota->in_use[each] + (each == last_try ? files : 0);
        size_t kept = quota->capacity / shares[each];
        spoken_for += in_use > kept ? in_use : kept;
    }
    return spoken_for <= quota->capacity;
}

int64_t probe_quota_batch_gap_ms(enum last_try last_try)
{
    static const int64_t gaps_ms[LAST_TRY_COUNT] = {[LAST_TRY_NONE] = 10, [LAST_TRY_FAILED] = 20};
    return gaps_ms[last_try];
}

int64_t probe_quota_yields_at_ms(enum last_try last_try, int64_t started_ms)
{
    return last_try == LAST_TRY_FAILED ? NEVER : started_ms + PATIENCE_MS;
}
