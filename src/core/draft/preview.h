/* What a rollout would do, going by the facts that are stored: its dry run. */
#ifndef CORE_DRAFT_PREVIEW_H
#define CORE_DRAFT_PREVIEW_H
#include "core/model/rollout.h"

#define ROLLOUT_PREVIEW_STEPS_MAX 1000 /* Steps that are listed. The rest are only counted. */
#define ROLLOUT_PREVIEW_NAMES_MAX 100  /* The same for the names in one wave. */

/* What the rollout of a finished draft would do:
 *   {plan, checks, policy, undo, soak, total, counts: {pending, deferred, skipped},
 *    subclouds (with a pending step), least_time (a duration: the delays and soaks alone),
 *    notes: [sentences], waves: [{number, count, names}],
 *    steps: [{target, state, detail, wave}] in order, and the keys of effects.h} */
json_t *rollout_preview(const struct core *core, struct rollout *rollout);
#endif
