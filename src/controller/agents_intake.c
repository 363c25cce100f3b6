/* Admitted agents are read in batches, from an epoll set of their own. Left to the loop, a large
 * fleet would wake it for every pulse, which costs more than the pulse; and when all answer at
 * once, thousands would be read before the API had its next turn. */
#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "controller/agents_state.h"
#include "sys/clock.h"

#define PEERS_PER_TURN_MAX 128
#define RESTS_FROM_PEERS 500 /* Fewer would seldom fill a batch, and are read at once. */
#define REST_MS 10

/* Called when there is input, or a rest is over. */
static void read_batch(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct agents *agents = argument;
    struct intake *intake = &agents->intake;
    struct epoll_event ready[PEERS_PER_TURN_MAX];
    int count = epoll_wait(intake->epoll_fd, ready, PEERS_PER_TURN_MAX, 0);
    for (int i = 0; i < count; i++)
        peer_serve(ready[i].data.ptr); /* It frees no peer but that one. */

    if (HASH_COUNT(agents->peers) < RESTS_FROM_PEERS) {
        event_add(intake->readable, NULL);
        return;
    }
    /* By the clock alone: each time that a set is watched anew, the kernel walks all of it. */
    struct timeval rest = clock_timeval(count == PEERS_PER_TURN_MAX ? 0 : REST_MS);
    event_del(intake->readable);
    evtimer_add(intake->rested, &rest);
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
        .readable = event_new(loop, fd, EV_READ | EV_PERSIST, read_batch, agents),
        .rested = evtimer_new(loop, read_batch, agents),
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
