/* uthash grows a table only when a chain has ten members, and in a large fleet each step along one
 * is a cache miss. For a table that is searched at every pulse, call this after each HASH_ADD. */
#ifndef BASE_HASH_SPREAD_H
#define BASE_HASH_SPREAD_H
#include <uthash.h>

#define HASH_SPREAD(head)                                                \
    do {                                                                 \
        if ((head)->hh.tbl->num_items > (head)->hh.tbl->num_buckets / 2) \
            HASH_EXPAND_BUCKETS(hh, (head)->hh.tbl, unused);             \
    } while (0)
#endif
