/* Admitted agents are read in batches, from an epoll set of their own. Left to the loop, a large
 * fleet would wake it for every pulse, which costs more than the pulse; and when all answer at
 * once, thousands would be read before the API had its next turn. */
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "controller/agents_state.h"
#include "sys/clock.h"

#define BATCH_PEERS 128
#define CATCH_UP_MS_MAX 25
#define RESTS_FROM_PEERS 500 /* Fewer would seldom make a batch, and are read at once. */
#define REST_MS 10

/* Returns whether more may be waiting. */
static bool read_batch(const struct intake *intake)
{
    struct epoll_event ready[BATCH_PEERS];
    int count = epoll_wait(intake->epoll_fd, ready, BATCH_PEERS, 0);
    for (int i = 0; i < count; i++)
        peer_serve(ready[i].data.ptr); /* It frees no peer but that one. */
    return count == BATCH_PEERS;
}

/* Unread pulses look like silence, so agents may take as long as other work has kept them. */
static bool catch_up(const struct intake *intake)
{
    int64_t now_ms = clock_mono_ms();
    int64_t stop_ms = now_ms + min_ms(now_ms - intake->due_ms, CATCH_UP_MS_MAX);
    bool behind;
    do
        behind = read_batch(intake);
    while (behind && clock_mono_ms() < stop_ms);
    return behind;
}

static void on_turn(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct agents *agents = argument;
    struct intake *intake = &agents->intake;
    bool behind = catch_up(intake), large = HASH_COUNT(agents->peers) >= RESTS_FROM_PEERS;
    int64_t rest_ms = large && !behind ? REST_MS : 0;
    intake->due_ms = clock_mono_ms() + rest_ms;
    if (large) { /* By the clock alone: each time a set is watched anew, the kernel walks it all. */
        struct timeval rest = clock_timeval(rest_ms);
        event_del(intake->readable);
        evtimer_add(intake->rested, &rest);
    } else {
        event_add(intake->readable, NULL);
    }
}

void intake_add(struct peer *peer)
{
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = peer};
    int fd = channel_socket(peer->channel);
    /* If the kernel has no room for it, the loop goes on watching. */
    if (epoll_ctl(peer->agents->intake.epoll_fd, EPOLL_CTL_ADD, fd, &interest) == 0)
        channel_unwatch_input(peer->channel);
}

/* Closing the socket is not enough while a child that is being started has a copy of it. */
void intake_remove(struct peer *peer)
{
    epoll_ctl(peer->agents->intake.epoll_fd, EPOLL_CTL_DEL, channel_socket(peer->channel), NULL);
}

int intake_init(struct agents *agents, struct error *err)
{
    struct event_base *loop = agents->config.loop;
    int fd = epoll_create1(EPOLL_CLOEXEC);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot watch for agents");
    agents->intake = (struct intake){
        .epoll_fd = fd,
        .readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_turn, agents),
        .rested = evtimer_new(loop, on_turn, agents),
    };
    event_add(agents->intake.readable, NULL);
    return 0;
}

void intake_fini(struct agents *agents)
{
    event_free(agents->intake.readable);
    event_free(agents->intake.rested);
    close(agents->intake.epoll_fd);
}
