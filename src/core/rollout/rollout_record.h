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

/* Bring the working state of an idle step in line with its record. */
void step_follow_record(struct step *step);

/* Keep the rollout's counts of failures and lapses true, after the step's trial has changed. */
void step_recount(struct step *step);

/* A record of a step that has yet to start, with the trial if there is one, and with what the step
 * keeps from one try to the next. Its pin is left to the caller. */
json_t *step_record_new(const struct step_record *old, enum step_state state,
                        const struct trial *trial);

/* For the record that starts a failed step afresh. The next try may find nothing to fix, and must
 * then still put a host that was left drained back in service. */
void step_record_put_owed_hook(json_t *record, const struct step *step);

/* Remove an idle step. Returns its lane if that is now empty, to be passed to lane_free() once its
 * timer is cancelled; else NULL. */
struct lane *rollout_remove_step(struct step *step);
void lane_free(struct lane *lane);

/* The lowest rank of the lane's steps. */
int64_t lane_rank(struct lane *lane);

/* A new array of all the rollout's lanes, in the order of their turns. */
struct lane **rollout_lanes_in_turn(const struct rollout *rollout);
#endif
