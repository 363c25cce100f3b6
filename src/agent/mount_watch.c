#include "agent/mount_watch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/mem.h"
#include "sys/clock.h"

/* A host that starts containers mounts all day, and must not keep its checks running. */
#define PACE_MS MINUTE_MS

struct mount_watch {
    struct event *table, *timer;
    bool has_begun;
    int64_t next_signal_ms;
    void (*changed)(void *context);
    void *context;
};

/* The table is always readable. So there is one edge at the start, and then one for each change. */
static void on_edge(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct mount_watch *watch = context;
    struct timeval delay = clock_timeval(watch->next_signal_ms - clock_mono_ms());
    if (watch->has_begun)
        evtimer_add(watch->timer, &delay);
    watch->has_begun = true;
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct mount_watch *watch = context;
    watch->next_signal_ms = clock_mono_ms() + PACE_MS;
    watch->changed(watch->context);
}

struct mount_watch *mount_watch_new(struct event_base *loop, void (*changed)(void *context),
                                    void *context)
{
    bool has_edges = event_base_get_features(loop) & EV_FEATURE_ET;
    int fd = has_edges ? open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return NULL;
    struct mount_watch *watch = NEW(struct mount_watch);
    *watch = (struct mount_watch){
        .table = event_new(loop, fd, EV_READ | EV_ET | EV_PERSIST, on_edge, watch),
        .timer = evtimer_new(loop, on_due, watch),
        .changed = changed,
        .context = context,
    };
    if (event_add(watch->table, NULL) == 0)
        return watch;
    mount_watch_free(watch);
    return NULL;
}

void mount_watch_free(struct mount_watch *watch)
{
    if (!watch)
        return;
    int fd = event_get_fd(watch->table);
    event_free(watch->table);
    event_free(watch->timer);
    close(fd);
    free(watch);
}
