/* Everything on which the meaning of some paths depends, put under inotify's watch: each name on
 * the way, through links and up to the first that is missing, and the file at the end. */
#ifndef PROBES_FS_WATCH_LIST_H
#define PROBES_FS_WATCH_LIST_H
#include "base/json.h"
#include "probes/fs/root.h"

#define TRAIL_MARKS_MAX 512

struct trail {
    const struct root *root;
    int inotify;
    json_t *marks; /* A list of [watch descriptor, name]; the name "" is the watched file itself. */
    int failure;   /* If not 0, the errno value that left a gap. */
};

void trail_add(struct trail *trail, const char *path);
#endif
