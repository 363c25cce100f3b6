#include "agent/watch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>
#include <uthash.h>

#include "base/list.h"
#include "base/log.h"
#include "sys/clock.h"

/* This delay lets the few steps of one edit count as one change. */
#define SETTLE_MS 50

/* A file that never rests must not keep its check running. After BURST signals without a pause, a
 * check is signalled only once in PACE_MS. */
#define PACE_MS 1000
#define BURST 3

struct watcher {
    struct event_base *loop;
    int inotify;
    struct event *readable;
    struct watched_inode *inodes;
    struct list unused; /* Inodes with no marks. */
    struct list watches;
};

/* One watch of the kernel's, which many checks may share. */
struct watched_inode {
    int descriptor;
    struct list marks;
    struct list in_unused;
    UT_hash_handle hh;
};

struct watch_mark {
    struct check_watch *watch;
    struct watched_inode *inode;
    struct list in_inode;
    char *name; /* NULL for any. */
};

struct check_watch {
    struct watcher *watcher;
    struct list in_watcher;
    struct watch_mark *marks;
    size_t mark_count;
    struct event *timer;
    /* The earliest time of the next signal. It lags behind the present, as credit for a burst. */
    int64_t next_signal_ms;
    void (*changed)(void *context);
    void *context;
};

static struct watched_inode *inode_for(struct watcher *watcher, int descriptor)
{
    struct watched_inode *inode;
    HASH_FIND_INT(watcher->inodes, &descriptor, inode);
    if (!inode) {
        inode = NEW(struct watched_inode);
        inode->descriptor = descriptor;
        list_init(&inode->marks);
        list_append(&watcher->unused, &inode->in_unused);
        HASH_ADD_INT(watcher->inodes, descriptor, inode);
    }
    return inode;
}

void watcher_sweep(struct watcher *watcher)
{
    for (struct list *link; watcher->inodes && (link = list_pop(&watcher->unused));) {
        struct watched_inode *inode = CONTAINER_OF(link, struct watched_inode, in_unused);
        inotify_rm_watch(watcher->inotify, inode->descriptor);
        HASH_DEL(watcher->inodes, inode);
        free(inode);
    }
}

static void dispatch(struct watcher *watcher, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW) {
        LIST_EACH(link, &watcher->watches) {
            struct check_watch *watch = CONTAINER_OF(link, struct check_watch, in_watcher);
            if (watch->mark_count > 0)
                watch_trigger(watch);
        }
        return;
    }
    /* A watch that is new to us may be a killed worker's. Noting it lets a sweep remove it. */
    struct watched_inode *inode = inode_for(watcher, event->wd);
    LIST_EACH(link, &inode->marks) {
        struct watch_mark *mark = CONTAINER_OF(link, struct watch_mark, in_inode);
        if (event->len == 0 || !mark->name || text_equal(mark->name, event->name))
            watch_trigger(mark->watch);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *watcher)
{
    (void)what;
    _Alignas(struct inotify_event) char events[16384];
    ssize_t length = read(fd, events, sizeof(events));
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(events + at);
        dispatch(watcher, event);
        at += (ssize_t)(sizeof(*event) + event->len);
    }
}

struct watcher *watcher_new(struct event_base *loop)
{
    struct watcher *watcher = NEW(struct watcher);
    watcher->loop = loop;
    list_init(&watcher->unused);
    list_init(&watcher->watches);
    watcher->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (watcher->inotify < 0) {
        log_warn("cannot watch files (%s), so drift shows only at each check's interval; raise "
                 "fs.inotify.max_user_instances and restart the agent",
                 strerror(errno));
        return watcher;
    }
    watcher->readable =
        event_new(loop, watcher->inotify, EV_READ | EV_PERSIST, on_readable, watcher);
    event_add(watcher->readable, NULL);
    return watcher;
}

void watcher_free(struct watcher *watcher)
{
    watcher_sweep(watcher);
    if (watcher->readable) {
        event_free(watcher->readable);
        close(watcher->inotify);
    }
    free(watcher);
}

int watcher_descriptor(const struct watcher *watcher)
{
    return watcher->inotify;
}

static void on_settled(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct check_watch *watch = context;
    int64_t full_credit_ms = clock_mono_ms() - (BURST - 1) * (int64_t)PACE_MS;
    watch->next_signal_ms = max_ms(watch->next_signal_ms, full_credit_ms) + PACE_MS;
    watch->changed(watch->context);
}

void watch_trigger(struct check_watch *watch)
{
    if (evtimer_pending(watch->timer, NULL))
        return;
    struct timeval delay =
        clock_timeval(max_ms(SETTLE_MS, watch->next_signal_ms - clock_mono_ms()));
    evtimer_add(watch->timer, &delay);
}

struct check_watch *watch_new(struct watcher *watcher, void (*changed)(void *context),
                              void *context)
{
    struct check_watch *watch = NEW(struct check_watch);
    *watch = (struct check_watch){.watcher = watcher, .changed = changed, .context = context};
    watch->timer = evtimer_new(watcher->loop, on_settled, watch);
    list_append(&watcher->watches, &watch->in_watcher);
    return watch;
}

static void drop_marks(struct check_watch *watch)
{
    for (size_t i = 0; i < watch->mark_count; i++) {
        struct watch_mark *mark = &watch->marks[i];
        list_remove(&mark->in_inode);
        if (list_is_empty(&mark->inode->marks))
            list_append(&watch->watcher->unused, &mark->inode->in_unused);
        free(mark->name);
    }
    free(watch->marks);
}

void watch_set(struct check_watch *watch, json_t *marks)
{
    evtimer_del(watch->timer);
    drop_marks(watch);
    watch->mark_count = json_array_size(marks);
    watch->marks = watch->mark_count ? xcalloc(watch->mark_count, sizeof(struct watch_mark)) : NULL;
    for (size_t i = 0; i < watch->mark_count; i++) {
        json_t *pair = json_array_get(marks, i);
        struct watch_mark *mark = &watch->marks[i];
        mark->watch = watch;
        mark->inode = inode_for(watch->watcher, (int)json_integer_value(json_array_get(pair, 0)));
        mark->name = xstrdup(json_string_value(json_array_get(pair, 1)));
        list_remove(&mark->inode->in_unused);
        list_append(&mark->inode->marks, &mark->in_inode);
    }
}

void watch_free(struct check_watch *watch)
{
    drop_marks(watch);
    list_remove(&watch->in_watcher);
    event_free(watch->timer);
    free(watch);
}
