/* An object's place in an index, under a key that is made for the purpose. A key is a heading, a
 * space and the rest, so that all who are listed under one heading can be found, in order. Like a
 * list's link, a listing lives inside its object, and can leave without being told from where.
 * An index that all have left needs no index_fini(). */
#ifndef CORE_MODEL_LISTING_H
#define CORE_MODEL_LISTING_H
#include "base/index.h"
#include "base/mem.h"

/* {0} is not listed. */
struct listing {
    char *key;
    struct index *index;
};

/* List it, or move it. No other listing of the index may have that key. */
void listing_set(struct listing *listing, struct index *index, const char *format, ...)
    PRINTF_LIKE(3, 4);
void listing_clear(struct listing *listing);

/* The listing at that position, if there is one and it is under the heading; else NULL. */
struct listing *listing_at(const struct index *index, size_t position, const char *heading);

/* The first under the heading, or NULL. */
struct listing *listing_first(const struct index *index, const char *heading);

/* The position that follows all those under the heading. */
size_t listing_after(const struct index *index, const char *heading);

/* Visit each under the heading. The body must not add or remove any. */
#define LISTING_FOREACH(item, index, heading)                            \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                     \
    for (struct listing *item = listing_first((index), (heading)); item; \
         (item) = listing_at((index), index_after((index), (item)->key), (heading)))
#endif
