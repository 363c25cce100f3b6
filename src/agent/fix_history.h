/* The agent's record of its latest fixes, which is what lets each run at most once. An entry is
 * {id} from the start of a fix, and gains the other members of a `struct fix_answer` at its end. */
#ifndef AGENT_FIX_HISTORY_H
#define AGENT_FIX_HISTORY_H
#include "base/json.h"
#include "sys/pool.h"

/* The controller asks only about its latest fixes. Beyond this many the oldest result is
 * forgotten. */
#define FIX_HISTORY_ENTRIES_MAX 32

/* `pool` has one thread, and must be freed before the history is. */
struct fix_history *fix_history_open(const char *state, struct pool *pool, struct error *err);
void fix_history_free(struct fix_history *history); /* Accepts NULL. */

/* These two return a borrowed entry, or NULL. */
json_t *fix_history_find(const struct fix_history *history, const char *id);
json_t *fix_history_unfinished(const struct fix_history *history);

/* Takes over `entry`, which counts at once. `synced` is called from the loop, with NULL once the
 * entry is on the disk or with the reason why it is not. */
void fix_history_put(struct fix_history *history, json_t *entry,
                     void (*synced)(void *context, json_t *entry, const struct error *err),
                     void *context);

/* Write the file afresh if it no longer holds what we remember, or a fix could run again after a
 * restart. `synced` is then called as above, with no entry. */
void fix_history_restore(struct fix_history *history,
                         void (*synced)(void *context, json_t *entry, const struct error *err),
                         void *context);

size_t fix_history_writes_pending(const struct fix_history *history);
#endif
