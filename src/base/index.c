#include "base/index.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* A guess looks at only this many names on each side, so that it is quick in any fleet. */
#define GUESS_NEIGHBOURS 1000

static_assert(INDEX_BLOCK_SLOTS == UINT8_MAX + 1, "a turn wraps around with its block");

static const char *name_of(const void *item)
{
    return *(const char *const *)item;
}

static const char *name_at(const struct index *index, size_t position)
{
    return name_of(index_at(index, position));
}

size_t index_after(const struct index *index, const char *name)
{
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(name_at(index, middle), name) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *index_find(const struct index *index, const char *name)
{
    for (size_t low = 0, high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(name_at(index, middle), name);
        if (order == 0)
            return index_at(index, middle);
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static void grow(struct index *index)
{
    size_t old_blocks = index->turns ? index->capacity / INDEX_BLOCK_SLOTS : 0;
    index->capacity += index->capacity / 2 + 2;
    if (index->capacity > INDEX_BLOCK_SLOTS) {
        size_t blocks = index->capacity / INDEX_BLOCK_SLOTS + 1;
        index->capacity = blocks * INDEX_BLOCK_SLOTS;
        index->turns = xreallocarray(index->turns, blocks, sizeof(*index->turns));
        memset(index->turns + old_blocks, 0, blocks - old_blocks);
    }
    index->slots = xreallocarray(index->slots, index->capacity, sizeof(void *));
}

static void move(struct index *index, size_t from, size_t to)
{
    *index_slot(index, to) = index_at(index, from);
}

void index_add(struct index *index, void *item)
{
    size_t at = index_after(index, name_of(item));
    assert(at == 0 || strcmp(name_at(index, at - 1), name_of(item)) != 0);
    if (index->count == index->capacity)
        grow(index);

    size_t gap = index->count++;
    for (size_t block = gap / INDEX_BLOCK_SLOTS; block > at / INDEX_BLOCK_SLOTS; block--) {
        index->turns[block]--;
        gap = block * INDEX_BLOCK_SLOTS - 1;
        move(index, gap, gap + 1);
    }
    for (; gap > at; gap--)
        move(index, gap - 1, gap);
    *index_slot(index, at) = item;
}

void index_remove(struct index *index, const void *item)
{
    size_t after = index_after(index, name_of(item));
    assert(after > 0 && index_at(index, after - 1) == item);
    for (; after < index->count && after % INDEX_BLOCK_SLOTS != 0; after++)
        move(index, after, after - 1);
    for (; after < index->count; after += INDEX_BLOCK_SLOTS) {
        move(index, after, after - 1);
        index->turns[after / INDEX_BLOCK_SLOTS]++;
    }
    index->count--;
}

bool index_set(struct index *index, void *item, bool belongs)
{
    if ((index_find(index, name_of(item)) != NULL) == belongs)
        return false;
    if (belongs)
        index_add(index, item);
    else
        index_remove(index, item);
    if (index->count == 0)
        index_fini(index);
    return true;
}

void *index_last(const struct index *index)
{
    return index->count > 0 ? index_at(index, index->count - 1) : NULL;
}

const char *index_guess(const struct index *index, const char *name)
{
    struct guess guess = {.word = name};
    size_t near = index_after(index, name);
    size_t first = near > GUESS_NEIGHBOURS ? near - GUESS_NEIGHBOURS : 0;
    for (size_t i = first; i < index->count && i < near + GUESS_NEIGHBOURS; i++)
        guess_offer(&guess, name_at(index, i));
    return guess.best;
}

void index_fini(struct index *index)
{
    free(index->slots);
    free(index->turns);
    *index = (struct index){0};
}
