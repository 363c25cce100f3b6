/* The agent's record of its latest fixes, which is what lets each run at most once. An entry is
 * {id} from the start of a fix, and gains `outcome`, `error` and `output` at its end. */
#ifndef AGENT_LEDGER_H
#define AGENT_LEDGER_H
#include "base/json.h"
#include "sys/pool.h"

#define LEDGER_ENTRIES_MAX 32

/* `pool` has one thread, and must be freed before the ledger is. */
struct ledger *ledger_open(const char *state, struct pool *pool, struct error *err);
void ledger_free(struct ledger *ledger); /* Accepts NULL. */

/* These two return a borrowed entry, or NULL. */
json_t *ledger_find(const struct ledger *ledger, const char *id);
json_t *ledger_unfinished(const struct ledger *ledger);

/* Takes over `entry`, which counts at once. `synced` is called from the loop, with NULL once the
 * entry is on the disk or with the reason why it is not. */
void ledger_put(struct ledger *ledger, json_t *entry,
                void (*synced)(void *context, json_t *entry, const struct error *err),
                void *context);

/* Write the file afresh if it no longer holds what we remember, or a fix could run again after a
 * restart. `synced` is then called as above, with no entry. */
void ledger_restore(struct ledger *ledger,
                    void (*synced)(void *context, json_t *entry, const struct error *err),
                    void *context);

size_t ledger_writes_pending(const struct ledger *ledger);
#endif
