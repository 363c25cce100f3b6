/* Carries out the core's requests to the store, on a thread so that the loop never waits for a
 * disk. */
#ifndef CONTROLLER_STORAGE_STORE_THREAD_H
#define CONTROLLER_STORAGE_STORE_THREAD_H
#include <event2/event.h>

#include "api/resources/stats.h"
#include "core/core.h"
#include "store/store.h"

/* Take over the store and load all but its history into the core, which has not started. Blocks. */
struct store_thread *store_thread_open(struct store *store, struct event_base *loop,
                                       struct core *core, struct controller_stats *stats,
                                       struct error *err);

/* Begin an ACTION_COMMIT or ACTION_READ_REVISION. The core is answered from the loop. */
void store_thread_act(struct store_thread *thread, const struct action *action);

/* Finishes what is under way, and answers the core. Accepts NULL. */
void store_thread_close(struct store_thread *thread);
#endif
