/* Turns inotify's events into a paced signal for each check. Workers add the watches (see
 * probes/worker_protocol.h); this side only reads events, so it never touches a file system. */
#ifndef AGENT_WATCH_H
#define AGENT_WATCH_H
#include <event2/event.h>

#include "base/json.h"

/* Without inotify the watcher logs why, and no watch ever fires. */
struct watcher *watcher_new(struct event_base *loop);
void watcher_free(struct watcher *watcher); /* After all of its watches. */

int watcher_descriptor(const struct watcher *watcher); /* Or -1. */

/* Remove the kernel's watches that no check needs. Do not call this while a worker has yet to
 * report its marks: they may be among those. */
void watcher_sweep(struct watcher *watcher);

/* `changed` is called from the loop, and may free any watch. */
struct check_watch *watch_new(struct watcher *watcher, void (*changed)(void *context),
                              void *context);
void watch_free(struct check_watch *watch);

/* Watch these marks, as probes/fs/watch_list.h describes them, in place of the earlier ones. A
 * probe must look after this: a signal that is still to come is dropped, as that look makes it
 * needless. The stamp is the worker's hash of the marks, or 0. */
void watch_set(struct check_watch *watch, json_t *marks, int64_t stamp);
int64_t watch_stamp(const struct check_watch *watch);

/* Drop a signal that is still to come, because a probe is about to walk its paths and look. */
void watch_drop_signal(struct check_watch *watch);

/* Marks that many checks have in common are kept once, in a set. A watch has one such set, or NULL,
 * beside its own marks; watch_set() must follow. A set lasts until its maker has released it and no
 * watch has it. */
struct mark_set *mark_set_new(struct watcher *watcher, json_t *marks);
void mark_set_release(struct mark_set *set);
void watch_set_common(struct check_watch *watch, struct mark_set *set);

/* Act as if a marked file had changed. */
void watch_trigger(struct check_watch *watch);
#endif
