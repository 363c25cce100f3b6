#include "http/server/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/duration.h"
#include "sys/clock.h"

/* From the connection or from the last reply, until a request's head is whole. The connection is
 * then closed, so a client cannot keep its place by sending a byte now and then. */
#define HEAD_TIMEOUT_MS (10 * SECOND_MS)

/* How long the body of a refused request is discarded, so that its sender gets to read the refusal.
 * The connection is then closed. */
#define LINGER_MS (5 * SECOND_MS)
#define DRAIN_BYTES 65536 /* In one turn of the loop. */

/* A client that takes nothing of its reply for this long must make way, if others are waiting. */
#define STALL_MS SECOND_MS

/* A new connection has this long to show a token. If nearly all others are protected, newcomers
 * would otherwise push each other out before any had been read. */
#define NEWCOMER_MS 100

struct http_connection {
    struct http_connections *set;
    struct list link; /* Unlinked once it is dropped. */
    struct MHD_Connection *mhd;
    int fd;
    struct event *deadline;
    bool is_protected;
    int64_t opened_ms;
    int64_t stalls_ms; /* It cannot be stalled before this. NEVER while it sends no reply. */

    bool is_parked;
    struct event *hang_up; /* NULL until it is first parked. */

    bool linger;
    struct event *drain; /* Set once it lingers. `mhd` is then gone, and `fd` is ours to close. */
};

void http_connections_wake(struct http_connections *set)
{
    evtimer_add(set->run_timer, &(struct timeval){0});
}

void http_connection_set_deadline(struct http_connection *connection, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    evtimer_add(connection->deadline, &delay);
}

void http_connection_clear_deadline(struct http_connection *connection)
{
    evtimer_del(connection->deadline);
}

bool http_connection_is_dropped(const struct http_connection *connection)
{
    return !list_is_linked(&connection->link);
}

void http_connection_await_request(struct http_connection *connection)
{
    connection->is_protected = false;
    connection->stalls_ms = NEVER;
    if (!http_connection_is_dropped(connection))
        list_append(&connection->set->live, &connection->link);
    http_connection_set_deadline(connection, HEAD_TIMEOUT_MS);
}

void http_connection_protect(struct http_connection *connection, bool is_protected)
{
    connection->is_protected = is_protected;
}

void http_connection_await_reading(struct http_connection *connection)
{
    connection->stalls_ms = clock_mono_ms() + STALL_MS;
}

/* Only the kernel can tell a slow client from one that reads nothing. It has no such figure for a
 * Unix socket, whose client may be a proxy that passes the reply on to a thin line. */
bool http_connection_is_stalled(const struct http_connection *connection)
{
    if (clock_mono_ms() < connection->stalls_ms)
        return false;
    struct tcp_info tcp;
    socklen_t length = sizeof(tcp);
    return getsockopt(connection->fd, IPPROTO_TCP, TCP_INFO, &tcp, &length) == 0 &&
           tcp.tcpi_last_data_sent >= STALL_MS;
}

void http_connection_linger_on_close(struct http_connection *connection)
{
    connection->linger = true;
}

static void unlist(struct http_connection *connection)
{
    connection->set->count -= list_is_linked(&connection->link);
    list_remove(&connection->link);
}

static void connection_free(struct http_connection *connection)
{
    unlist(connection);
    if (connection->drain) {
        event_free(connection->drain);
        close(connection->fd);
    }
    if (connection->hang_up)
        event_free(connection->hang_up);
    event_free(connection->deadline);
    free(connection);
}

void http_connection_unpark(struct http_connection *connection)
{
    if (!connection->is_parked)
        return;
    connection->is_parked = false;
    event_del(connection->hang_up);
    MHD_resume_connection(connection->mhd);
    http_connections_wake(connection->set);
}

/* libmicrohttpd has no call that closes a connection, but closes one that it finds shut down. */
void http_connection_drop(struct http_connection *connection)
{
    if (connection->drain) {
        connection_free(connection);
        return;
    }
    unlist(connection);
    shutdown(connection->fd, SHUT_RDWR);
    http_connection_unpark(connection);
    http_connections_wake(connection->set);
}

static void drop_on_event(evutil_socket_t fd, short what, void *connection)
{
    (void)fd, (void)what;
    http_connection_drop(connection);
}

/* libmicrohttpd does not watch a suspended connection. The client has nothing more to say, so any
 * input is taken for its leaving. */
void http_connection_park(struct http_connection *connection)
{
    if (!connection->hang_up)
        connection->hang_up =
            event_new(connection->set->loop, connection->fd, EV_READ, drop_on_event, connection);
    connection->is_parked = true;
    event_add(connection->hang_up, NULL);
    MHD_suspend_connection(connection->mhd);
}

struct http_connection *http_connection_opened(struct http_connections *set,
                                               struct MHD_Connection *mhd)
{
    struct http_connection *connection = NEW(struct http_connection);
    connection->set = set;
    connection->mhd = mhd;
    connection->opened_ms = clock_mono_ms();
    connection->fd = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    connection->deadline = evtimer_new(set->loop, drop_on_event, connection);
    list_append(&set->live, &connection->link);
    set->count++;
    http_connection_await_request(connection);
    return connection;
}

static void drain(evutil_socket_t fd, short what, void *connection)
{
    (void)what;
    char discarded[DRAIN_BYTES];
    ssize_t length = read(fd, discarded, sizeof(discarded));
    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
        connection_free(connection);
}

/* Closing on a client that is still sending would show it a broken pipe instead of the refusal. */
void http_connection_closed(struct http_connection *connection)
{
    bool wanted = connection->linger && !http_connection_is_dropped(connection);
    int fd = wanted ? fcntl(connection->fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd < 0) {
        connection_free(connection);
        return;
    }
    connection->fd = fd;
    connection->drain =
        event_new(connection->set->loop, fd, EV_READ | EV_PERSIST, drain, connection);
    event_add(connection->drain, NULL);
    http_connection_set_deadline(connection, LINGER_MS);
}

struct candidates {
    struct http_connection *oldest;
    size_t count;
};

/* The commoner sort makes way. So strangers cannot push out a user whose line has paused, nor can
 * clients that read nothing push out a user who is still connecting. */
struct http_connection *http_connections_find_expendable(struct http_connections *set)
{
    struct candidates stalled = {0}, unprotected = {0};
    int64_t now_ms = clock_mono_ms();
    LIST_EACH(link, &set->live) {
        struct http_connection *connection = CONTAINER_OF(link, struct http_connection, link);
        if (connection->is_protected && !http_connection_is_stalled(connection))
            continue;
        struct candidates *sort = connection->is_protected ? &stalled : &unprotected;
        sort->count++;
        if (!sort->oldest && now_ms - connection->opened_ms >= NEWCOMER_MS)
            sort->oldest = connection;
    }
    return stalled.count > unprotected.count ? stalled.oldest : unprotected.oldest;
}

void http_connections_unpark_all(struct http_connections *set)
{
    LIST_EACH(link, &set->live)
        http_connection_unpark(CONTAINER_OF(link, struct http_connection, link));
}

void http_connections_init(struct http_connections *set, struct event_base *loop,
                           struct event *run_timer)
{
    *set = (struct http_connections){.loop = loop, .run_timer = run_timer};
    list_init(&set->live);
}

void http_connections_fini(struct http_connections *set)
{
    for (struct list *lingering; (lingering = list_pop(&set->live));)
        connection_free(CONTAINER_OF(lingering, struct http_connection, link));
}
