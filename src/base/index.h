/* Objects in order of name, for look-ups and stable paging. Each object's first member is its
 * name, a char pointer. The index owns none of them. {0} is an empty one. */
#ifndef BASE_INDEX_H
#define BASE_INDEX_H
#include <stdbool.h>
#include <stddef.h>

struct index {
    void **items;
    size_t count;
    size_t capacity;
};

/* Visit each object in order, as `type *item`. The body must not add or remove any. */
#define INDEX_FOREACH(type, item, index)                       \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses) */           \
    for (type * item, **item##_next = (type **)(index)->items; \
         index_holds((index), item##_next) && ((item) = *(void *const *)item##_next++, true);)

static inline bool index_holds(const struct index *index, const void *slot)
{
    return index->count > 0 && slot != index->items + index->count;
}

void *index_find(const struct index *index, const char *name);

/* The position of the first object whose name sorts after `name`. */
size_t index_after(const struct index *index, const char *name);

/* The name must be new. Adding in order of name is the fastest. */
void index_add(struct index *index, void *item);
void index_remove(struct index *index, const void *item);

/* The last object, or NULL; taking them from the end empties an index in linear time. */
void *index_last(const struct index *index);

/* The name nearest to a mistyped one, or NULL. */
const char *index_guess(const struct index *index, const char *name);

void index_fini(struct index *index);
#endif
