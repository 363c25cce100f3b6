/* The progress of a strategy's rollout in dcmanager's words. dcmanager has one step for each
 * subcloud, so the steps of a subcloud's hosts are folded into one. */
#ifndef DCMANAGER_STRATEGY_PROGRESS_H
#define DCMANAGER_STRATEGY_PROGRESS_H
#include "core/core.h"

/* NULL before the strategy is applied, and once the core has forgotten its rollout. */
const struct rollout *dc_strategy_rollout(const struct core *core, const json_t *note);

const char *dc_strategy_state(const struct core *core, const json_t *note);

/* One subcloud's step as a new object, or NULL if it has none. */
json_t *dc_step_view(const struct core *core, const json_t *note, const char *subcloud);
#endif
