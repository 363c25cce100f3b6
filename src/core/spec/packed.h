/* JSON that differs from host to host, kept small. A tree takes a kilobyte or more, so such an
 * object is *packed*: kept as the text of the members in which it differs from a like object that
 * all share. Its tree is made again when somebody reads it, and lasts until the cache is trimmed.
 */
#ifndef CORE_SPEC_PACKED_H
#define CORE_SPEC_PACKED_H
#include "base/json.h"
#include "base/list.h"

/* The trees of packed objects, oldest first. */
struct tree_cache {
    struct list trees;
    size_t count;
};

/* Where the owner of a packed object has its tree, while there is one. */
struct cached_tree;

void tree_cache_init(struct tree_cache *cache);

/* Free all but the newest trees. Nobody may be reading one that they hold no reference to. */
void tree_cache_trim(struct tree_cache *cache);

/* Append the packed form of the object `value`. That is nothing at all if it equals `like`, which
 * may be NULL. Returns false if the two have other keys, so that all of `value` is written. */
bool packed_write(struct buf *out, json_t *value, json_t *like);

/* The object that was packed as `text`, borrowed. `*slot` starts as NULL, and must not move. */
json_t *packed_read(const char *text, json_t *like, struct cached_tree **slot,
                    struct tree_cache *cache);

/* Spare the next packed_read() its work: the object has just been packed from `value`. */
void packed_keep_tree(json_t *value, struct cached_tree **slot, struct tree_cache *cache);

/* Before the owner is freed. */
void packed_drop_tree(struct cached_tree **slot);
#endif
