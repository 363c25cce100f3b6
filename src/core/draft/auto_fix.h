/* Automatic fixes are those that nobody has to ask for, such as renewing a certificate. They are
 * ordinary rollouts, started by the core, so every limit, window and lock holds for them too.
 * mark_auto_fix_dirty() sets the search for them going. */
#ifndef CORE_DRAFT_AUTO_FIX_H
#define CORE_DRAFT_AUTO_FIX_H

struct core;

void auto_fix_init(struct core *core);
#endif
