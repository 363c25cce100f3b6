/* What a rollout would do, going by the facts that are stored: its dry run. */
#ifndef CORE_ROLLOUT_PREVIEW_H
#define CORE_ROLLOUT_PREVIEW_H
#include "core/model/rollout.h"

#define ROLLOUT_PREVIEW_STEPS_MAX 1000 /* Steps that are listed. The rest are only counted. */

/* What the rollout of a finished draft would do, going by stored facts:
 *   {total, counts: {pending, deferred, skipped}, subclouds (with a pending step),
 *    least_time (a duration: the delays alone), notes: [sentences],
 *    steps: [{target, state, detail}], in order and at most ROLLOUT_PREVIEW_STEPS_MAX} */
json_t *rollout_preview(const struct core *core, const struct rollout *rollout);
#endif
