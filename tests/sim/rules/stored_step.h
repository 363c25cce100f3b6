/* Rollouts' steps as the fake store has them, read without the core's help. */
#ifndef SIM_STORED_STEP_H
#define SIM_STORED_STEP_H
#include "base/json.h"

struct world;

/* The names point into `parts`, so it must not be copied. */
struct stored_step {
    char parts[64];
    const char *key, *rollout, *site, *host;
    json_t *body;
};

/* Returns false if the record is not a step's. */
bool stored_step_read(const char *key, json_t *body, struct stored_step *step);

/* The next stored step from position *at on, which starts at 0. */
bool stored_step_next(const struct world *world, size_t *at, struct stored_step *step);

bool stored_step_is(const struct stored_step *step, const char *state);
json_t *stored_step_rollout(const struct world *world, const struct stored_step *step);

/* Which phase of its check the step has come to; 0 also for a check that has none. */
int64_t stored_step_phase(const struct world *world, const struct stored_step *step);
#endif
