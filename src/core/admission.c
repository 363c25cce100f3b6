#include "core/admission.h"

#define PATIENCE_MS (2 * SECOND_MS)

/* One part in so many is kept for each. */
static const size_t shares[STANDING_COUNT] = {
    [STANDING_ANSWERED] = 4, [STANDING_UNTRIED] = 8, [STANDING_FAILED] = 8};

bool admission_allows(const struct admission *admission, enum standing standing, size_t files)
{
    size_t spoken_for = 0;
    for (size_t each = 0; each < STANDING_COUNT; each++) {
        size_t held = admission->held[each] + (each == standing ? files : 0);
        size_t kept = admission->capacity / shares[each];
        spoken_for += held > kept ? held : kept;
    }
    return spoken_for <= admission->capacity;
}

int64_t admission_batch_gap_ms(enum standing standing)
{
    static const int64_t gaps_ms[STANDING_COUNT] = {
        [STANDING_UNTRIED] = 10, [STANDING_FAILED] = 20};
    return gaps_ms[standing];
}

int64_t admission_yields_at_ms(enum standing standing, int64_t started_ms)
{
    return standing == STANDING_FAILED ? NEVER : started_ms + PATIENCE_MS;
}
