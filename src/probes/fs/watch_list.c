#include "probes/fs/watch_list.h"

#include <errno.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

/* No IN_MODIFY on folders: a busy log beside the file would wake the agent at each line. */
#define FOLDER_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB)

static bool has_mark(const struct watch_list *watches, const json_t *wanted)
{
    for (size_t i = 0; i < json_array_size(watches->marks); i++) {
        if (json_equal(json_array_get(watches->marks, i), wanted))
            return true;
    }
    return false;
}

static void mark(struct watch_list *watches, int fd, const char *name, uint32_t events)
{
    if (json_array_size(watches->marks) == WATCH_LIST_MARKS_MAX) {
        watches->failure = ENAMETOOLONG;
        return;
    }
    int watch = inotify_add_watch(watches->inotify, descriptor_path(fd).text, events | IN_MASK_ADD);
    if (watch < 0) {
        watches->failure = errno;
        return;
    }
    /* JSON cannot carry a name that is not UTF-8. That is marked as null, which matches any. */
    json_t *made = json_pack("[io?]", watch, json_string(name));
    if (!has_mark(watches, made))
        json_array_append(watches->marks, made);
    json_decref(made);
}

static void mark_name(void *watches, int folder, const char *name)
{
    mark(watches, folder, name, FOLDER_EVENTS);
}

void watch_list_add_folder(struct watch_list *watches, int folder)
{
    mark(watches, folder, NULL, FOLDER_EVENTS | IN_MODIFY);
}

void watch_list_add(struct watch_list *watches, const char *path)
{
    int fd = path ? root_walk(watches->root, path, true, mark_name, watches) : -1;
    if (fd < 0)
        return;
    struct stat status;
    bool has_content = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    mark(watches, fd, "", IN_ATTRIB | (has_content ? IN_MODIFY : 0));
    close(fd);
}
