/* Most hosts of a fleet report the same facts, and a JSON tree takes a kilobyte or more, so audits
 * share one copy of each. Nobody may change facts that have been put here. */
#ifndef CORE_FACTS_POOL_H
#define CORE_FACTS_POOL_H
#include "base/json.h"

/* {0} is empty, and it needs no freeing once all that was taken has been released. */
struct facts_pool {
    struct pooled_facts *by_hash;
};

/* A reference to `value` or to its equal. `hash` is its json_hash(). */
json_t *facts_pool_share(struct facts_pool *pool, json_t *value, uint64_t hash);

/* Give back such a reference. Accepts NULL. */
void facts_pool_release(struct facts_pool *pool, json_t *value, uint64_t hash);
#endif
