/* A reconnecting fleet waits in the kernel's backlog, where it costs nothing, and is let in as fast
 * as handshakes finish. Each turn of the loop gives strangers only so much time, which leaves the
 * rest for heartbeats and the API. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "controller/agents_state.h"
#include "sys/clock.h"

#define ACCEPTS_PER_TURN_MAX 32
#define STRANGERS_MS_PER_TURN 1
#define STRANGERS_MAX 1024
#define STRANGER_SAFE_MS (2 * SECOND_MS) /* After this it may lose its place to a newcomer. */
#define PAUSE_MS 100

bool admission_has_time(const struct agents *agents)
{
    return agents->spent_ms < STRANGERS_MS_PER_TURN;
}

static void await_next_turn(struct agents *agents)
{
    if (!evtimer_pending(agents->next_turn, NULL))
        evtimer_add(agents->next_turn, &(struct timeval){0});
}

void admission_charge(struct agents *agents, int64_t spent_ms)
{
    agents->spent_ms += spent_ms;
    await_next_turn(agents);
}

static void on_next_turn(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct agents *agents = argument;
    agents->overworked = !admission_has_time(agents);
    agents->spent_ms = 0;
    if (agents->overworked)
        await_next_turn(agents);
}

/* Were places kept until the deadline, a few silent clients a second could hold them all. */
static bool expel_oldest_stranger(struct agents *agents)
{
    if (list_is_empty(&agents->strangers))
        return false;
    struct peer *oldest = CONTAINER_OF(agents->strangers.next, struct peer, stranger_link);
    if (clock_mono_ms() - oldest->stranger_since_ms < STRANGER_SAFE_MS)
        return false;
    peer_expel(oldest);
    return true;
}

/* Why no connection can be taken now, or NULL. */
static const char *lack_of_room(const struct agents *agents)
{
    if (HASH_COUNT(agents->peers) >= agents->config.connections_max)
        return "the limit on open files allows no more; raise it (ulimit -n, LimitNOFILE)";
    if (agents->stranger_count >= STRANGERS_MAX)
        return "too many have yet to finish their handshake";
    return NULL;
}

/* The socket stays readable, so the loop would spin if it went on watching. */
static void pause_listening(struct agents *agents, const char *why)
{
    log_limited(&agents->logs.crowded, clock_mono_ms(),
                "new agents must wait: the agent port has %s and %s",
                count_of(HASH_COUNT(agents->peers), "connection").text, why);
    struct timeval delay = clock_timeval(PAUSE_MS);
    event_del(agents->incoming);
    evtimer_add(agents->resume, &delay);
}

static void on_resume(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct agents *agents = argument;
    event_add(agents->incoming, NULL);
}

static void on_incoming(evutil_socket_t listening_fd, short what, void *argument)
{
    (void)what;
    struct agents *agents = argument;
    if (agents->overworked) /* Let those who are inside finish first. */
        return;
    const char *lack = lack_of_room(agents);
    if (lack && !expel_oldest_stranger(agents)) {
        pause_listening(agents, lack);
        return;
    }
    for (int i = 0; i < ACCEPTS_PER_TURN_MAX && !lack_of_room(agents); i++) {
        int fd = accept4(listening_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            peer_open(agents, fd);
            continue;
        }
        bool exhausted = errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM;
        if (exhausted && !expel_oldest_stranger(agents))
            pause_listening(agents, "the system has no open files or memory for more");
        return;
    }
}

void admission_start(struct agents *agents, int listening_fd)
{
    struct event_base *loop = agents->config.loop;
    agents->listening_fd = listening_fd;
    agents->incoming = event_new(loop, listening_fd, EV_READ | EV_PERSIST, on_incoming, agents);
    agents->resume = evtimer_new(loop, on_resume, agents);
    agents->next_turn = evtimer_new(loop, on_next_turn, agents);
    event_add(agents->incoming, NULL);
}

void admission_stop(struct agents *agents)
{
    if (agents->listening_fd < 0)
        return;
    event_free(agents->incoming);
    event_free(agents->resume);
    event_free(agents->next_turn);
    close(agents->listening_fd);
    agents->listening_fd = -1;
}
