/* What the files that deal with VIM share. A kind of fix needs only fix.h. */
#ifndef STARLINGX_STRATEGY_STRATEGY_H
#define STARLINGX_STRATEGY_STRATEGY_H
#include "starlingx/strategy/fix.h"

/* Ask about the strategy of this type. The question's `path`, if any, follows "/strategy". */
void vim_ask(struct errand *errand, const char *type, struct question question, errand_step *next);

/* VIM refuses while the strategy is being built, applied or aborted. */
void vim_delete(struct errand *errand, const char *type, errand_step *next);

/* From a reply to a GET: the strategy, which has a `state`, or NULL if there is none. Returns false
 * for any other reply, and has then ended the errand. */
bool vim_read_strategy(struct errand *errand, json_t **strategy);

/* Whether VIM will do nothing more for a strategy in this state. */
bool strategy_is_over(const char *state);

/* Fit the rollout's options to this subcloud and go on with strategy_drive(), or refuse them. */
errand_step strategy_choose_settings;

/* The body that creates the fix's strategy. The caller frees it. */
json_t *strategy_settings(const struct stx_fix *fix);
bool strategy_has_our_settings(const struct stx_fix *fix, json_t *strategy);

/* The round after fix_timeout. It stops our strategy if it can, and says so in `overdue`. */
errand_step strategy_stop_overdue;

/* Go on with `prepare` once no strategy of another type is in the way, or fail the fix. */
errand_step strategy_make_room;
#endif
