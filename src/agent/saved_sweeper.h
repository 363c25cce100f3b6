/* Expires saved steps (probes/saved/expiry.h) as time passes, so that they also go from a host that
 * gets no further fix. The guard's program goes with the latest step that needed it. Never blocks.
 */
#ifndef AGENT_SAVED_SWEEPER_H
#define AGENT_SAVED_SWEEPER_H
#include "probes/saved/expiry.h"
#include "sys/pool.h"

/* All members are borrowed. */
struct saved_sweeper_config {
    struct event_base *loop;
    struct pool *pool; /* The one thread through which each fix passes before it starts. */
    const char *state;
    struct saved_limits limits;

    /* A fix under way may put a step on trial at any moment, so nothing is swept meanwhile. */
    bool (*is_fixing)(void *context);
    void *context;
};

struct saved_sweeper *saved_sweeper_new(const struct saved_sweeper_config *config);

/* Call this after freeing the pool. */
void saved_sweeper_free(struct saved_sweeper *sweeper);
#endif
