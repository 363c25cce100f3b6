#include "base/index.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define GUESS_NEIGHBOURS 1000 /* On each side, which keeps a guess quick in any fleet. */

static const char *name_of(const void *item)
{
    return *(const char *const *)item;
}

size_t index_after(const struct index *index, const char *name)
{
    size_t low = 0, high = index->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(name_of(index->items[middle]), name) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *index_find(const struct index *index, const char *name)
{
    size_t after = index_after(index, name);
    void *item = after > 0 ? index->items[after - 1] : NULL;
    return item && strcmp(name_of(item), name) == 0 ? item : NULL;
}

void index_add(struct index *index, void *item)
{
    size_t at = index_after(index, name_of(item));
    assert(at == 0 || strcmp(name_of(index->items[at - 1]), name_of(item)) != 0);
    if (index->count == index->capacity) {
        index->capacity += index->capacity / 2 + 2;
        index->items = xreallocarray(index->items, index->capacity, sizeof(void *));
    }
    memmove(index->items + at + 1, index->items + at, (index->count - at) * sizeof(void *));
    index->items[at] = item;
    index->count++;
}

void index_remove(struct index *index, const void *item)
{
    size_t after = index_after(index, name_of(item));
    assert(after > 0 && index->items[after - 1] == item);
    memmove(index->items + after - 1, index->items + after,
            (index->count - after) * sizeof(void *));
    index->count--;
}

void *index_last(const struct index *index)
{
    return index->count > 0 ? index->items[index->count - 1] : NULL;
}

const char *index_guess(const struct index *index, const char *name)
{
    struct guess guess = {.word = name};
    size_t near = index_after(index, name);
    size_t first = near > GUESS_NEIGHBOURS ? near - GUESS_NEIGHBOURS : 0;
    for (size_t i = first; i < index->count && i < near + GUESS_NEIGHBOURS; i++)
        guess_offer(&guess, name_of(index->items[i]));
    return guess.best;
}

void index_fini(struct index *index)
{
    free(index->items);
    *index = (struct index){0};
}
