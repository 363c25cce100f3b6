#include "core/model/listing.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void listing_set(struct listing *listing, struct index *index, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *key = xvasprintf(format, args);
    va_end(args);
    if (listing->index == index && strcmp(listing->key, key) == 0) {
        free(key);
        return;
    }
    listing_clear(listing);
    *listing = (struct listing){key, index};
    index_add(index, listing);
}

void listing_clear(struct listing *listing)
{
    if (!listing->index)
        return;
    index_remove(listing->index, listing);
    if (listing->index->count == 0)
        index_fini(listing->index);
    free(listing->key);
    *listing = (struct listing){0};
}

struct listing *listing_at(const struct index *index, size_t position, const char *heading)
{
    if (position >= index->count)
        return NULL;
    struct listing *listing = index_at(index, position);
    size_t length = strlen(heading);
    bool is_under = strncmp(listing->key, heading, length) == 0 && listing->key[length] == ' ';
    return is_under ? listing : NULL;
}

struct listing *listing_first(const struct index *index, const char *heading)
{
    return listing_at(index, index_after(index, heading), heading);
}

size_t listing_after(const struct index *index, const char *heading)
{
    char *beyond = xasprintf("%s%c", heading, ' ' + 1);
    size_t position = index_after(index, beyond);
    free(beyond);
    return position;
}
