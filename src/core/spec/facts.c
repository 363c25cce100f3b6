#include "core/spec/facts.h"

#include <stdlib.h>
#include <string.h>
#include <uthash.h>

#define LIKE_BYTES_MAX 4096 /* Facts that others are packed against may outlast their host. */

#define MISFITS_MAX 16 /* Then the usual facts are not usual any more. */

struct pooled_facts {
    struct facts_key {
        uint64_t hash, sent_hash;
        uint64_t concealed; /* As wide as the others, so that the key has no padding. */
    } key;
    UT_hash_handle hh;
    struct facts_pool *pool;
    json_t *like;
    struct cached_tree *tree;
    uint32_t users, bytes, values;
    bool is_listed; /* False if other facts have the same key. */
    char text[];
};

static json_t *value_of(struct pooled_facts *pooled)
{
    return packed_read(pooled->text, pooled->like, &pooled->tree, pooled->pool->trees);
}

static struct pooled_facts *pack(struct facts_pool *pool, json_t *value, struct usual_facts *usual)
{
    struct json_size size = json_size_of(value);
    if (size.bytes <= LIKE_BYTES_MAX && (!usual->value || usual->misfits >= MISFITS_MAX))
        json_set_ref(&usual->value, value);

    struct buf text = {0};
    usual->misfits = packed_write(&text, value, usual->value) ? 0 : usual->misfits + 1;
    struct pooled_facts *pooled = xcalloc(1, sizeof(*pooled) + text.length + 1);
    pooled->pool = pool;
    pooled->like = json_incref(usual->value);
    pooled->bytes = (uint32_t)size.bytes;
    pooled->values = (uint32_t)size.values;
    memcpy(pooled->text, buf_text(&text), text.length);
    if (text.length > 0)
        packed_keep_tree(value, &pooled->tree, pool->trees);
    buf_fini(&text);
    return pooled;
}

static struct pooled_facts *share(struct facts_pool *pool, struct new_facts seen,
                                  struct usual_facts *usual)
{
    const struct facts_key key = {seen.hash, seen.sent_hash, seen.concealed};
    struct pooled_facts *listed;
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): all its bytes are set. */
    HASH_FIND(hh, pool->by_hash, &key, sizeof(key), listed);

    /* Hashes can collide, and one host's facts must never stand in for another's. */
    bool is_equal = listed && json_equal(value_of(listed), seen.value);
    struct pooled_facts *pooled = is_equal ? listed : pack(pool, seen.value, usual);
    pooled->key = key;
    pooled->users++;
    if (!listed) {
        pooled->is_listed = true;
        HASH_ADD(hh, pool->by_hash, key, sizeof(key), pooled);
    }
    return pooled;
}

static void release(struct pooled_facts *pooled)
{
    if (!pooled || --pooled->users > 0)
        return;
    if (pooled->is_listed)
        HASH_DEL(pooled->pool->by_hash, pooled);
    packed_drop_tree(&pooled->tree);
    json_decref(pooled->like);
    free(pooled);
}

void facts_set(struct facts *facts, struct facts_pool *pool, struct new_facts seen,
               struct usual_facts *usual)
{
    struct pooled_facts *old = facts->seen;
    facts->seen = seen.value ? share(pool, seen, usual) : NULL;
    release(old);
}

json_t *facts_value(const struct facts *facts)
{
    return facts->seen ? value_of(facts->seen) : NULL;
}

uint64_t facts_hash(const struct facts *facts)
{
    return facts->seen ? facts->seen->key.hash : 0;
}

uint64_t facts_sent_hash(const struct facts *facts)
{
    return facts->seen ? facts->seen->key.sent_hash : 0;
}

bool facts_are_concealed(const struct facts *facts)
{
    return facts->seen && facts->seen->key.concealed;
}

struct json_size facts_size(const struct facts *facts)
{
    const struct pooled_facts *seen = facts->seen;
    return seen ? (struct json_size){.bytes = seen->bytes, .values = seen->values}
                : (struct json_size){0};
}
