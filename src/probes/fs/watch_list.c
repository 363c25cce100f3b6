#include "probes/fs/watch_list.h"

#include <errno.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

/* No IN_MODIFY on folders: a busy log beside the file would wake the agent at each line. */
#define FOLDER_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB)

static bool has_mark(const struct trail *trail, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(trail->marks); i++) {
        if (json_equal(json_array_get(trail->marks, i), wanted))
            return true;
    }
    return false;
}

static void mark(struct trail *trail, int fd, const char *name, uint32_t events)
{
    if (json_array_size(trail->marks) == TRAIL_MARKS_MAX) {
        trail->failure = ENAMETOOLONG;
        return;
    }
    int watch = inotify_add_watch(trail->inotify, descriptor_path(fd).text, events | IN_MASK_ADD);
    if (watch < 0) {
        trail->failure = errno;
        return;
    }
    /* JSON cannot carry every name; such a one is marked as null, which stands for any. */
    json_t *made = json_pack("[io?]", watch, json_string(name));
    if (!has_mark(trail, made))
        json_array_append(trail->marks, made);
    json_decref(made);
}

static void mark_name(void *trail, int folder, const char *name)
{
    mark(trail, folder, name, FOLDER_EVENTS);
}

void trail_add(struct trail *trail, const char *path)
{
    int fd = path ? root_walk(trail->root, path, true, mark_name, trail) : -1;
    if (fd < 0)
        return;
    struct stat status;
    bool has_content = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    mark(trail, fd, "", IN_ATTRIB | (has_content ? IN_MODIFY : 0));
    close(fd);
}
