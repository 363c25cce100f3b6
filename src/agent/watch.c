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
};

/* One watch of the kernel's, which many checks may share. */
struct watched_inode {
    int descriptor;
    struct list marks;
    struct list in_unused;
    UT_hash_handle hh;
};

struct watch_mark {
    struct mark_set *set;
    struct watched_inode *inode;
    struct list in_inode;
    const char *name; /* NULL for any. */
};

/* One allocation, in which the names follow the marks. */
struct mark_set {
    struct watcher *watcher;
    struct list uses;
    bool is_released;
    size_t count;
    struct watch_mark marks[];
};

struct mark_use {
    struct check_watch *watch;
    struct mark_set *set; /* Or NULL. */
    struct list in_set;
};

struct check_watch {
    struct watcher *watcher;
    struct mark_use own, common;
    int64_t stamp;       /* Of its own marks. */
    struct event *timer; /* Only while a signal is to come. */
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

/* `name` is NULL for all of the inode's marks. */
static void trigger_marks(const struct watched_inode *inode, const char *name)
{
    LIST_EACH(link, &inode->marks) {
        const struct watch_mark *mark = CONTAINER_OF(link, struct watch_mark, in_inode);
        if (name && mark->name && !text_equal(mark->name, name))
            continue;
        LIST_EACH(use, &mark->set->uses)
            watch_trigger(CONTAINER_OF(use, struct mark_use, in_set)->watch);
    }
}

static void dispatch(struct watcher *watcher, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW) {
        for (const struct watched_inode *inode = watcher->inodes; inode; inode = inode->hh.next)
            trigger_marks(inode, NULL);
        return;
    }
    /* A watch that is new to us may be a killed worker's. Noting it lets a sweep remove it. */
    trigger_marks(inode_for(watcher, event->wd), event->len > 0 ? event->name : NULL);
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

void watch_drop_signal(struct check_watch *watch)
{
    if (watch->timer)
        event_free(watch->timer);
    watch->timer = NULL;
}

static void on_settled(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct check_watch *watch = context;
    watch_drop_signal(watch);
    int64_t full_credit_ms = clock_mono_ms() - (BURST - 1) * (int64_t)PACE_MS;
    watch->next_signal_ms = max_ms(watch->next_signal_ms, full_credit_ms) + PACE_MS;
    watch->changed(watch->context);
}

void watch_trigger(struct check_watch *watch)
{
    if (watch->timer)
        return;
    struct timeval delay =
        clock_timeval(max_ms(SETTLE_MS, watch->next_signal_ms - clock_mono_ms()));
    watch->timer = evtimer_new(watch->watcher->loop, on_settled, watch);
    evtimer_add(watch->timer, &delay);
}

static const char *name_of(const json_t *marks, size_t position)
{
    return json_string_value(json_array_get(json_array_get(marks, position), 1));
}

struct mark_set *mark_set_new(struct watcher *watcher, json_t *marks)
{
    size_t count = json_array_size(marks), name_bytes = 0;
    for (size_t i = 0; i < count; i++)
        name_bytes += name_of(marks, i) ? strlen(name_of(marks, i)) + 1 : 0;
    struct mark_set *set = xcalloc(1, sizeof(*set) + count * sizeof(*set->marks) + name_bytes);
    set->watcher = watcher;
    set->count = count;
    list_init(&set->uses);

    char *names = (char *)&set->marks[count];
    for (size_t i = 0; i < count; i++) {
        struct watch_mark *mark = &set->marks[i];
        json_t *descriptor = json_array_get(json_array_get(marks, i), 0);
        mark->set = set;
        mark->inode = inode_for(watcher, (int)json_integer_value(descriptor));
        list_remove(&mark->inode->in_unused);
        list_append(&mark->inode->marks, &mark->in_inode);
        const char *name = name_of(marks, i);
        if (name) {
            size_t size = strlen(name) + 1;
            mark->name = memcpy(names, name, size);
            names += size;
        }
    }
    return set;
}

static void free_if_unused(struct mark_set *set)
{
    if (!set || !set->is_released || !list_is_empty(&set->uses))
        return;
    for (size_t i = 0; i < set->count; i++) {
        struct watch_mark *mark = &set->marks[i];
        list_remove(&mark->in_inode);
        if (list_is_empty(&mark->inode->marks))
            list_append(&set->watcher->unused, &mark->inode->in_unused);
    }
    free(set);
}

void mark_set_release(struct mark_set *set)
{
    set->is_released = true;
    free_if_unused(set);
}

static void use_set(struct mark_use *use, struct mark_set *set)
{
    struct mark_set *old = use->set;
    use->set = set;
    list_remove(&use->in_set);
    if (set)
        list_append(&set->uses, &use->in_set);
    free_if_unused(old);
}

struct check_watch *watch_new(struct watcher *watcher, void (*changed)(void *context),
                              void *context)
{
    struct check_watch *watch = NEW(struct check_watch);
    *watch = (struct check_watch){.watcher = watcher, .changed = changed, .context = context};
    watch->own.watch = watch->common.watch = watch;
    return watch;
}

void watch_set_common(struct check_watch *watch, struct mark_set *set)
{
    use_set(&watch->common, set);
}

void watch_set(struct check_watch *watch, json_t *marks, int64_t stamp)
{
    watch_drop_signal(watch);
    watch->stamp = stamp;
    use_set(&watch->own, NULL);
    if (json_array_size(marks) == 0)
        return;
    struct mark_set *set = mark_set_new(watch->watcher, marks);
    use_set(&watch->own, set);
    mark_set_release(set);
}

int64_t watch_stamp(const struct check_watch *watch)
{
    return watch->stamp;
}

void watch_free(struct check_watch *watch)
{
    watch_set_common(watch, NULL);
    watch_set(watch, NULL, 0);
    free(watch);
}
