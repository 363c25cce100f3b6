/* Keeps objects in order of name, for look-ups, walks and stable paging. Each object's first member
 * is its name, a char pointer. The index owns none of them. {0} is an empty index.
 * docs/internals/hand-made-parts.md compares it with the trees of libraries. */
#ifndef BASE_INDEX_H
#define BASE_INDEX_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INDEX_BLOCK_SLOTS 256

/* A sorted array, cut into blocks that are each a ring. To make room or close a gap, only one
 * block is shifted; each later one turns by a slot and passes one object to its neighbour. */
struct index {
    void **slots;
    uint8_t *turns; /* For each block, where it starts. NULL while there is only one. */
    size_t count;
    size_t capacity;
};

/* A read-only index of one object, which lasts as long as the enclosing block. */
#define INDEX_OF_ONE(item) ((struct index){.slots = (void *[]){(void *)(item)}, .count = 1})

/* Visit each object in order, as `type *item`. The body must not add or remove any. */
#define INDEX_FOREACH(type, item, index)                       \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses) */           \
    for (type * item, **item##_next = (type **)(index)->slots; \
         index_holds((index), item##_next) &&                  \
         ((item) = index_at((index), (size_t)((void **)item##_next++ - (index)->slots)), true);)

static inline bool index_holds(const struct index *index, const void *slot)
{
    return index->count > 0 && slot != index->slots + index->count;
}

static inline void **index_slot(const struct index *index, size_t position)
{
    size_t block = position / INDEX_BLOCK_SLOTS, turn = block > 0 ? index->turns[block] : 0;
    return &index->slots[block * INDEX_BLOCK_SLOTS + (position + turn) % INDEX_BLOCK_SLOTS];
}

/* `position` must be below the count. */
static inline void *index_at(const struct index *index, size_t position)
{
    return *index_slot(index, position);
}

void *index_find(const struct index *index, const char *name);

/* The position of the first object whose name sorts after `name`. */
size_t index_after(const struct index *index, const char *name);

/* The name must be new. Adding in order of name is the fastest. */
void index_add(struct index *index, void *item);
void index_remove(struct index *index, const void *item);

/* Add the object or remove it, unless that is done already. Returns whether it was not. An index
 * that this empties holds no memory, and needs no index_fini(). */
bool index_set(struct index *index, void *item, bool belongs);

/* The last object, or NULL; taking them from the end empties an index in linear time. */
void *index_last(const struct index *index);

/* The name nearest to a mistyped one, or NULL. */
const char *index_guess(const struct index *index, const char *name);

void index_fini(struct index *index);
#endif
