/* Writes the history (record/history.h) of a change that is about to be committed. */
#ifndef CORE_APPLY_HISTORY_H
#define CORE_APPLY_HISTORY_H
#include "core/record/change.h"

/* Begin the history of a change that the core has yet to apply; NULL if it is not a user's. Give it
 * each record of the change, and then end it, which moves its own records to `out`. */
struct history *history_new(const struct core *core, const struct change *change, const char *user);
void history_add_record(struct history *history, const struct core *core,
                        const struct record *record);
void history_end(struct history *history, const struct change *change, const char *user,
                 struct batch *out);
void history_free(struct history *history); /* Accepts NULL. */
#endif
