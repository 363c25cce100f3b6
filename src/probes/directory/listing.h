/* Listing a host's folder, as the "entries" of checks/directory.c. No link in it is followed. */
#ifndef PROBES_DIRECTORY_LISTING_H
#define PROBES_DIRECTORY_LISTING_H
#include "probes/fs/root.h"

/* A listing keeps descriptors open for each folder on its way, so it goes no deeper. */
#define LISTING_DEPTH_MAX 64

struct listing_request {
    json_t *names;     /* Its keys are the paths to list and to hash. NULL hashes them all. */
    bool lists_strays; /* List all the rest too, but nothing within a mount point. */
    size_t entries_max;
    size_t bytes_max;      /* Of the entries, as JSON. */
    int64_t hash_until_ms; /* No hash is begun later. */
};

/* Put "entries" in `facts`, parents before their children, and "more" if a bound was reached. */
int listing_add(json_t *facts, const struct root *root, const char *path,
                const struct listing_request *request, struct error *err);
#endif
