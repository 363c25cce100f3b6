/* The files that a probe wants inotify to watch. For each path that is everything on which its
 * meaning depends: each name on the way, through links and up to the first that is missing, and the
 * file at the end. */
#ifndef PROBES_FS_WATCH_LIST_H
#define PROBES_FS_WATCH_LIST_H
#include "base/json.h"
#include "probes/fs/root.h"

/* Marks use up the kernel's inotify watches, and must fit in one line to the agent. Beyond this
 * many for one check the agent warns, and changes to the rest show at the check's next interval. */
#define WATCH_LIST_MARKS_MAX 512

struct watch_list {
    const struct root *root;
    int inotify;
    /* An object that starts empty, in which lists note what the kernel has told them, so that a
     * folder on many paths is walked to and watched once. After that folder is replaced, it gives
     * the old one's marks, at which the replacing has caused an event. */
    json_t *known;

    json_t *marks; /* A list of [watch descriptor, name]; the name "" is the watched file itself,
                    * and null is any name. */
    int failure;   /* If not 0, the errno value that left a gap. */
    bool may_miss; /* A path is out of reach, or lies where not every change is reported. */
};

/* A NULL path is passed over. */
void watch_list_add(struct watch_list *watches, const char *path);

/* Watch for the end of each program that has had this lock file open for writing. */
void watch_list_add_lock(struct watch_list *watches, const char *path);

/* Watch every name in an open folder, and the content of its files. */
void watch_list_add_folder(struct watch_list *watches, int folder);
#endif
