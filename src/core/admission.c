#include "core/admission.h"

#define PATIENCE_MS (2 * SECOND_MS)

/* One part in so many is kept for each. */
static const size_t shares[REPUTE_COUNT] = {
    [REPUTE_ANSWERED] = 4, [REPUTE_UNTRIED] = 8, [REPUTE_FAILED] = 8};

bool admission_allows(const struct admission *admission, enum repute repute, size_t files)
{
    size_t spoken_for = 0;
    for (size_t each = 0; each < REPUTE_COUNT; each++) {
        size_t held = admission->held[each] + (each == repute ? files : 0);
        size_t kept = admission->capacity / shares[each];
        spoken_for += held > kept ? held : kept;
    }
    return spoken_for <= admission->capacity;
}

int64_t admission_batch_gap_ms(enum repute repute)
{
    static const int64_t gaps_ms[REPUTE_COUNT] = {[REPUTE_UNTRIED] = 10, [REPUTE_FAILED] = 20};
    return gaps_ms[repute];
}

int64_t admission_yields_at_ms(enum repute repute, int64_t started_ms)
{
    return repute == REPUTE_FAILED ? NEVER : started_ms + PATIENCE_MS;
}
