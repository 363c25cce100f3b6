/* Takes a fix's VIM strategy from nothing to applied and deleted, or calls it off. Each round looks
 * at the strategy once, and takes the next step. */
#ifndef STARLINGX_STRATEGY_STRATEGY_H
#define STARLINGX_STRATEGY_STRATEGY_H
#include "starlingx/strategy/fix.h"

/* Follow the fix's strategy if the subcloud has it, or else go on with the fix's `prepare`. */
stx_step strategy_drive;

/* Ways for `prepare` to end. */
stx_step strategy_create;
stx_step strategy_skip; /* The hosts need nothing, so go straight to `follow_up`. */

/* Ways for `follow_up` to end. Both delete the strategy, if there is one. */
stx_step strategy_finish; /* The fix is then done. */
stx_step strategy_repeat; /* `prepare` then runs again, for another strategy. */

/* The round after fix_timeout. It stops the fix's strategy if it can, and says so in `overdue`. */
stx_step strategy_stop_overdue;
#endif
