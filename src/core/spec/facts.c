#include "core/spec/facts.h"

#include <stdlib.h>
#include <uthash.h>

struct pooled_facts {
    uint64_t hash;
    json_t *value; /* Borrowed from its users. */
    size_t users;
    UT_hash_handle hh;
};

static struct pooled_facts *find_pooled(const struct facts_pool *pool, uint64_t hash)
{
    struct pooled_facts *pooled;
    HASH_FIND(hh, pool->by_hash, &hash, sizeof(hash), pooled);
    return pooled;
}

json_t *facts_pool_share(struct facts_pool *pool, json_t *value, uint64_t hash)
{
    struct pooled_facts *pooled = find_pooled(pool, hash);
    if (!pooled) {
        pooled = NEW(struct pooled_facts);
        *pooled = (struct pooled_facts){.hash = hash, .value = value};
        HASH_ADD(hh, pool->by_hash, hash, sizeof(pooled->hash), pooled);
    }
    /* Hashes can collide, and one host's facts must never stand in for another's. */
    if (!json_equal(pooled->value, value))
        return json_incref(value);
    pooled->users++;
    return json_incref(pooled->value);
}

void facts_pool_release(struct facts_pool *pool, json_t *value, uint64_t hash)
{
    struct pooled_facts *pooled = find_pooled(pool, hash);
    if (pooled && pooled->value == value && --pooled->users == 0) {
        HASH_DEL(pool->by_hash, pooled);
        free(pooled);
    }
    json_decref(value);
}
