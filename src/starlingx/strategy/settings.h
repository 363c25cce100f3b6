/* Turns a rollout's options into the settings of a VIM strategy, and recognises a strategy by its
 * settings. No limit or refusal here depends on the subcloud's release. */
#ifndef STARLINGX_STRATEGY_SETTINGS_H
#define STARLINGX_STRATEGY_SETTINGS_H
#include "starlingx/strategy/fix.h"

/* Fit the rollout's options to this subcloud and go on with `next`, or fail the fix. */
void strategy_choose_settings(struct stx_op *op, stx_step *next);

/* The body that creates the fix's strategy. The caller frees it. */
json_t *strategy_settings(const struct stx_fix *fix);

bool strategy_has_our_settings(const struct stx_fix *fix, json_t *strategy);
#endif
