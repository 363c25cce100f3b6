/* Finds the .yaml and .yml files in a folder and below it. */
#ifndef CLI_FLEET_YAML_SEARCH_H
#define CLI_FLEET_YAML_SEARCH_H
#include "base/error.h"

/* Links can make a small tree endless in effect. A search that goes beyond these is refused. */
#define YAML_SEARCH_ENTRIES_MAX 1000000
#define YAML_SEARCH_DEPTH_MAX 64

/* A file, or something that may hide one: a broken link, or a folder that cannot be read. */
struct yaml_find {
    const char *path;
    /* Where each link on the way to it lies, then where it lies itself: absolute, with no link
     * among the folders. The last is the same however the file was reached. */
    const char *const *places;
    size_t place_count;
    const char *fault; /* Why it cannot be read, or NULL. */
};

typedef void yaml_find_visitor(void *context, const struct yaml_find *find);

/* Visit them in the order of their names' bytes, whatever the locale. Hidden names and backups are
 * passed over. Links are followed unless they loop, so one file may be visited by several paths. */
int yaml_search(const char *folder, yaml_find_visitor *visit, void *context, struct error *err);
#endif
