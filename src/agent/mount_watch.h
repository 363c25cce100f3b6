/* Notices that something has been mounted or unmounted. That changes where paths lead, but inotify
 * says nothing of a new mount. */
#ifndef AGENT_MOUNT_WATCH_H
#define AGENT_MOUNT_WATCH_H
#include <event2/event.h>

/* `changed` is called from the loop, at most once a minute. Returns NULL if mounts cannot be
 * watched, as without /proc. */
struct mount_watch *mount_watch_new(struct event_base *loop, void (*changed)(void *context),
                                    void *context);
void mount_watch_free(struct mount_watch *watch); /* Accepts NULL. */
#endif
