/* The text is an object with the members that differ. If the two objects have other keys, it is a
 * list that holds the whole. */
#include "core/spec/packed.h"

#include <assert.h>
#include <stdlib.h>

#define TREES_KEPT 512 /* So a small fleet never unpacks anything. */

struct cached_tree {
    struct list link;
    struct tree_cache *cache;
    struct cached_tree **slot;
    json_t *value;
};

void tree_cache_init(struct tree_cache *cache)
{
    list_init(&cache->trees);
    cache->count = 0;
}

void packed_drop_tree(struct cached_tree **slot)
{
    struct cached_tree *tree = *slot;
    if (!tree)
        return;
    *slot = NULL;
    tree->cache->count--;
    list_remove(&tree->link);
    json_decref(tree->value);
    free(tree);
}

void tree_cache_trim(struct tree_cache *cache)
{
    while (cache->count > TREES_KEPT)
        packed_drop_tree(CONTAINER_OF(list_pop(&cache->trees), struct cached_tree, link)->slot);
}

void packed_keep_tree(json_t *value, struct cached_tree **slot, struct tree_cache *cache)
{
    struct cached_tree *tree = *slot = NEW(struct cached_tree);
    *tree = (struct cached_tree){.cache = cache, .slot = slot, .value = json_incref(value)};
    list_append(&cache->trees, &tree->link);
    cache->count++;
}

/* A new object with the members of `value` that `like` has otherwise; NULL if their keys differ. */
static json_t *differences(json_t *value, json_t *like)
{
    if (!like || json_object_size(value) != json_object_size(like))
        return NULL;
    json_t *differing = json_object(), *member;
    const char *key;
    json_object_foreach(value, key, member) {
        json_t *theirs = json_object_get(like, key);
        if (!theirs) {
            json_decref(differing);
            return NULL;
        }
        if (!json_equal(member, theirs))
            json_object_set_nocheck(differing, key, member);
    }
    return differing;
}

bool packed_write(struct buf *out, json_t *value, json_t *like)
{
    json_t *packed = differences(value, like);
    bool is_alike = packed != NULL;
    if (!is_alike)
        packed = json_pack("[O]", value);
    if (!is_alike || json_object_size(packed) > 0)
        json_write(out, packed);
    json_decref(packed);
    return is_alike;
}

json_t *packed_read(const char *text, json_t *like, struct cached_tree **slot,
                    struct tree_cache *cache)
{
    if (!*text)
        return like;
    if (!*slot) {
        json_t *packed = json_loads(text, JSON_ALLOW_NUL, NULL);
        assert(packed);
        json_t *value =
            json_is_array(packed) ? json_incref(json_array_get(packed, 0)) : json_copy(like);
        if (json_is_object(packed))
            json_object_update(value, packed);
        packed_keep_tree(value, slot, cache);
        json_decref(value);
        json_decref(packed);
    }
    return (*slot)->value;
}
