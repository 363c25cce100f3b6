/* Plans that start a rollout in one piece, and that steer one. */
#ifndef CORE_PLAN_ROLLOUT_H
#define CORE_PLAN_ROLLOUT_H
#include "core/record/change.h"

/* Draft a rollout (draft/draft.h) and start it. The caller frees *id. */
int plan_rollout_start(const struct core *core, json_t *written, const char *user,
                       struct change *change, char **id, struct error *err);

/* The same, on no subclouds but those whose names are keys of `subclouds`. */
int plan_rollout_start_among(const struct core *core, json_t *written, json_t *subclouds,
                             const char *user, struct change *change, char **id, struct error *err);

/* Steer a rollout: `word` is "pause", "resume", "abort" or "retry". Resuming and retrying accept
 * the checks as they now are, and the failures so far. Aborting one that has failed clears its
 * alarm. A standing rollout can be resumed or retried even when it is aborted. */
int plan_rollout_steer(const struct core *core, const char *id, const char *word, const char *user,
                       struct change *change, struct error *err);

/* Abort every rollout that is running or paused. *ids is a new list of their ids. */
void plan_rollouts_abort_all(const struct core *core, struct change *change, json_t **ids);
#endif
