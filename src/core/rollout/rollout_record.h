/* Rollouts and steps in memory, made from their records. Drafts use this too, for a rollout that
 * the core does not hold yet. */
#ifndef CORE_ROLLOUT_ROLLOUT_RECORD_H
#define CORE_ROLLOUT_ROLLOUT_RECORD_H
#include "core/model/rollout.h"

/* A rollout with no steps yet. It keeps a reference to `record`. */
struct rollout *rollout_new(const char *name, json_t *record);

/* Replace the rollout's record, and the tasks that follow from it. */
void rollout_decode(struct rollout *rollout, json_t *json);

void rollout_free(struct rollout *rollout);

/* Add or update a step. `name` is the last part of its key. */
struct step *rollout_put_step(struct rollout *rollout, const char *subcloud, const char *name,
                              json_t *record);

/* Set a step's state, and keep its rollout's counts true. */
void step_set_state(struct step *step, enum step_state state);
#endif
