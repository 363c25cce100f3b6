/* Facts are what a probe saw. Most hosts of a fleet report the same facts, and a JSON tree takes
 * a kilobyte or more, so audits share one copy of each from a pool. Nobody may change facts that
 * are in the pool. */
#ifndef CORE_SPEC_FACTS_H
#define CORE_SPEC_FACTS_H
#include "base/json.h"

struct facts {
    json_t *value;          /* From the pool; or NULL if nothing was ever seen. */
    uint64_t hash;          /* The json_hash() of `value`. */
    uint64_t sent_hash;     /* That of the facts as the probe sent them, or 0 if not known. */
    bool concealed;         /* Their digests are keyed; see conceal.h. */
    uint32_t bytes, values; /* The size of `value`, if it is an agent's. */
    uint64_t input_hash;    /* What the probe was told to look at. */
    uint64_t request;       /* The probe that brought them; 0 if loaded from the store. */
    int64_t received_ms;
    int64_t received_wall_ms;
};

/* {0} is an empty pool. A pool needs no freeing once every reference has been released. */
struct facts_pool {
    struct pooled_facts *by_hash;
};

/* A reference to `value` or to its equal. `hash` is its json_hash(). */
json_t *facts_pool_share(struct facts_pool *pool, json_t *value, uint64_t hash);

/* Give back a reference from facts_pool_share(). Accepts NULL. */
void facts_pool_release(struct facts_pool *pool, json_t *value, uint64_t hash);
#endif
