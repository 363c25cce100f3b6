#include "controller/connections/listener.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sys/clock.h"

#define ACCEPTS_PER_TURN_MAX 32 /* Keeps a turn of the loop short. The rest wait for the next. */

/* Bounds the memory that unknown clients can take. At the bound, the oldest unadmitted connection
 * makes room if it is EVICTION_AGE_MS old, and otherwise newcomers wait in the kernel's backlog.
 * Were places kept until the deadline, a few silent clients a second could take them all. */
#define UNADMITTED_MAX 1024
#define EVICTION_AGE_MS (2 * SECOND_MS)

#define PAUSE_MS 100 /* Before it looks for room again. */

struct agent_listener {
    int fd;
    struct connections *connections;
    size_t connections_max;
    struct event *incoming, *resume;
    struct log_limit log;
};

/* Why no connection can be taken now, or NULL. */
static const char *lack_of_room(const struct agent_listener *listener)
{
    if (connections_count(listener->connections) >= listener->connections_max)
        return "the limit on open files allows no more; raise it (ulimit -n, LimitNOFILE)";
    if (connections_unadmitted_count(listener->connections) >= UNADMITTED_MAX)
        return "too many have yet to finish their handshake";
    return NULL;
}

/* Evict an unadmitted connection, or else stop listening for a while: the socket stays readable, so
 * the loop would spin if it went on watching. Returns whether room was made. */
static bool make_room_or_pause(struct agent_listener *listener, const char *lack)
{
    if (connections_evict_unadmitted(listener->connections, EVICTION_AGE_MS))
        return true;
    log_limited(&listener->log, clock_mono_ms(),
                "new agents must wait: the agent port has %s and %s",
                count_of(connections_count(listener->connections), "connection").text, lack);
    struct timeval delay = clock_timeval(PAUSE_MS);
    event_del(listener->incoming);
    evtimer_add(listener->resume, &delay);
    return false;
}

static void on_resume(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct agent_listener *listener = argument;
    event_add(listener->incoming, NULL);
}

static void on_incoming(evutil_socket_t listening_fd, short what, void *argument)
{
    (void)what;
    struct agent_listener *listener = argument;
    if (connections_are_backlogged(listener->connections))
        return; /* The handshakes that have begun go first. */
    const char *lack = lack_of_room(listener);
    if (lack && !make_room_or_pause(listener, lack))
        return;
    for (int i = 0; i < ACCEPTS_PER_TURN_MAX && !lack_of_room(listener); i++) {
        int fd = accept4(listening_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            connections_add(listener->connections, fd);
            continue;
        }
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
            make_room_or_pause(listener, "the system has no open files or memory for more");
        return;
    }
}

struct agent_listener *agent_listener_new(struct event_base *loop, int fd,
                                          struct connections *connections, size_t connections_max)
{
    struct agent_listener *listener = NEW(struct agent_listener);
    *listener = (struct agent_listener){
        .fd = fd,
        .connections = connections,
        .connections_max = connections_max,
        .incoming = event_new(loop, fd, EV_READ | EV_PERSIST, on_incoming, listener),
        .resume = evtimer_new(loop, on_resume, listener),
    };
    event_add(listener->incoming, NULL);
    return listener;
}

void agent_listener_free(struct agent_listener *listener)
{
    if (!listener)
        return;
    event_free(listener->incoming);
    event_free(listener->resume);
    close(listener->fd);
    free(listener);
}
