/* The first step of a round, for each kind of fix. rounds.c has the table that names them. */
#ifndef STARLINGX_FIXES_FIXES_H
#define STARLINGX_FIXES_FIXES_H
#include "starlingx/strategy/fix.h"

/* Each of these fills in the fix's `strategy`, `settings` and `prepare`, and goes on with
 * strategy_drive(). */
stx_step fix_kubernetes, fix_kube_rootca;
stx_step fix_with_sw_patch, fix_with_usm;

/* These two need no strategy. */
stx_step fix_certificate;
stx_step fix_close_deployment;

/* Goes on with whichever of the above fixes the subcloud's patches. */
stx_step fix_patches;
#endif
