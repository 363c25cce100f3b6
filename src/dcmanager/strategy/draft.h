/* Drafts and starts the one strategy: a rollout that is written down first, and started when it is
 * applied. It is kept in one note:
 *
 *   note/dc-strategy   type, apply_type, stop_on_failure, extra (its type's own options),
 *                      request (for plan_rollout_start), subclouds (names as keys),
 *                      replaced ({CHECK: {version, next_rollout}}, from before --to-version),
 *                      rollout (its id, once applied), created_at, updated_at
 *
 * dcmanager names a strategy's goal in `extra`, while Muster keeps the goal in its checks. The
 * goal_*.h files reconcile the two. */
#ifndef DCMANAGER_STRATEGY_DRAFT_H
#define DCMANAGER_STRATEGY_DRAFT_H
#include "core/core.h"

#define DC_STRATEGY_NOTE "dc-strategy"

/* The new note for a body with dc_strategy_keys, or NULL. Adds to `change` what must change at
 * once. */
json_t *dc_strategy_draft(const struct core *core, json_t *body, struct change *change,
                          struct error *err);

/* Start the note's rollout, if that would still do what its options say. The caller frees *id. */
int dc_strategy_start(const struct core *core, const json_t *note, const char *user,
                      struct change *change, char **id, struct error *err);
#endif
