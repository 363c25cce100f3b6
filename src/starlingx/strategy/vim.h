/* VIM's orchestration API: its routes, and the states of a strategy. VIM is the service that takes
 * a subcloud's hosts through an update. */
#ifndef STARLINGX_STRATEGY_VIM_H
#define STARLINGX_STRATEGY_VIM_H
#include "starlingx/strategy/fix.h"

/* Send a request about the strategy of this type. Its `path`, if any, follows "/strategy". */
void vim_send(struct stx_op *op, const char *type, struct stx_request request, stx_step *next);

/* Delete the strategy of this type. VIM refuses while it is being built, applied or aborted. */
void vim_delete(struct stx_op *op, const char *type, stx_step *next);

/* From a reply to a GET: the strategy, which has a `state`, or NULL if there is none. Returns false
 * for any other reply, and has then ended the operation. */
bool vim_read_strategy(struct stx_op *op, json_t **strategy);

/* Whether VIM will do nothing more for a strategy in this state. */
bool strategy_is_over(const char *state);
#endif
