/* Making, changing and removing rollouts and their steps. */
#ifndef CORE_APPLY_ROLLOUTS_H
#define CORE_APPLY_ROLLOUTS_H
#include "base/json.h"

struct core;

/* Apply the record of a rollout or of a step. `subcloud` and `step_name` are NULL for the rollout's
 * own record. */
void rollouts_apply(struct core *core, const char *name, const char *subcloud,
                    const char *step_name, json_t *body);
void rollouts_fini(struct core *core);
#endif
