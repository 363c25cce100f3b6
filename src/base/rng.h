/* Repeatable randomness (SplitMix64) for jitter and simulation. Never for secrets. */
#ifndef BASE_RNG_H
#define BASE_RNG_H
#include <stdint.h>

struct rng {
    uint64_t state; /* Any seed will do. */
};

uint64_t rng_next(struct rng *rng);

/* A number from `low` to `high`, both included. */
int64_t rng_between(struct rng *rng, int64_t low, int64_t high);

/* The pause before a retry, without jitter: `first_ms`, doubled for each failure after the first,
 * up to `cap_ms`. */
int64_t backoff_ms(int64_t first_ms, int64_t cap_ms, uint64_t failures);
#endif
