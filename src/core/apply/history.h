/* Writes the history (record/history.h) of a change that is about to be committed. */
#ifndef CORE_APPLY_HISTORY_H
#define CORE_APPLY_HISTORY_H
#include "core/record/change.h"

/* Add to `out` the history of the change, which the core has yet to apply. Returns false, and adds
 * nothing, if it is not a user's. */
bool history_write(const struct core *core, const struct change *change, const char *user,
                   struct batch *out);
#endif
