#include "controller/connections/batch_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/mem.h"
#include "sys/clock.h"

/* These two bound one turn of the loop. Sockets that are left over wait for the next. */
#define BATCH_SOCKETS 128
#define CATCH_UP_MS_MAX 25

#define PAUSE_FROM_SOCKETS 500 /* Fewer would seldom make a batch, and are read at once. */
#define PAUSE_MS 10            /* Input waits this long, so that pulses come in batches. */

struct batch_reader {
    void (*serve)(void *context);
    int epoll_fd;
    struct event *readable, *pause_over;
    int64_t due_ms; /* The earliest time for its next turn. */
    size_t load;
};

/* Returns whether more may be waiting. */
static bool read_batch(const struct batch_reader *reader)
{
    struct epoll_event ready[BATCH_SOCKETS];
    int count = epoll_wait(reader->epoll_fd, ready, BATCH_SOCKETS, 0);
    for (int i = 0; i < count; i++)
        reader->serve(ready[i].data.ptr);
    return count == BATCH_SOCKETS;
}

/* Unread pulses look like silence, so reading may go on for as long as other work has delayed it.
 * Returns whether more may be waiting. */
static bool catch_up(const struct batch_reader *reader)
{
    int64_t now_ms = clock_mono_ms();
    int64_t stop_ms = now_ms + min_ms(now_ms - reader->due_ms, CATCH_UP_MS_MAX);
    bool behind;
    do
        behind = read_batch(reader);
    while (behind && clock_mono_ms() < stop_ms);
    return behind;
}

/* A large set is read by the clock alone: each time that the loop watches it anew, the kernel walks
 * all of it. */
static void on_turn(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct batch_reader *reader = argument;
    bool behind = catch_up(reader), large = reader->load >= PAUSE_FROM_SOCKETS;
    int64_t pause_ms = large && !behind ? PAUSE_MS : 0;
    reader->due_ms = clock_mono_ms() + pause_ms;
    if (large) {
        struct timeval pause = clock_timeval(pause_ms);
        event_del(reader->readable);
        evtimer_add(reader->pause_over, &pause);
    } else {
        event_add(reader->readable, NULL);
    }
}

bool batch_reader_add(struct batch_reader *reader, int fd, void *context)
{
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = context};
    return epoll_ctl(reader->epoll_fd, EPOLL_CTL_ADD, fd, &interest) == 0;
}

/* Closing the socket is not enough while a child that is being started has a copy of it. */
void batch_reader_remove(struct batch_reader *reader, int fd)
{
    epoll_ctl(reader->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
}

void batch_reader_set_load(struct batch_reader *reader, size_t sockets)
{
    reader->load = sockets;
}

struct batch_reader *batch_reader_new(struct event_base *loop, void (*serve)(void *context),
                                      struct error *err)
{
    int fd = epoll_create1(EPOLL_CLOEXEC);
    if (fd < 0) {
        error_from_errno(err, errno, "cannot watch for agents");
        return NULL;
    }
    struct batch_reader *reader = NEW(struct batch_reader);
    *reader = (struct batch_reader){
        .serve = serve,
        .epoll_fd = fd,
        .readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_turn, reader),
        .pause_over = evtimer_new(loop, on_turn, reader),
    };
    event_add(reader->readable, NULL);
    return reader;
}

void batch_reader_free(struct batch_reader *reader)
{
    event_free(reader->readable);
    event_free(reader->pause_over);
    close(reader->epoll_fd);
    free(reader);
}
