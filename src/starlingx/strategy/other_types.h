/* Deals with a strategy of another type that is in the fix's way. VIM holds one strategy at a time,
 * and a type's route shows only its own. So the others are looked for before anything is changed;
 * otherwise VIM would refuse ours after the patches had been uploaded and applied. */
#ifndef STARLINGX_STRATEGY_OTHER_TYPES_H
#define STARLINGX_STRATEGY_OTHER_TYPES_H
#include "starlingx/strategy/fix.h"

/* Go on with the fix's `prepare` once no strategy of another type is in the way, or fail the fix.
 */
stx_step strategy_make_room;
#endif
