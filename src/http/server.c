/* Accepting connections, and making room for them. libmicrohttpd is given sockets instead of the
 * listener, because when it is full it only stops accepting, which would let idle clients lock
 * everyone out. */
#include "http/server.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "http/server/daemon.h"
#include "sys/clock.h"

/* One turn of the loop accepts at most one in so many of the connections allowed, so that a flood
 * cannot push out a newcomer before its request has been read. The rest wait in the backlog. */
#define ACCEPTS_SHARE 8

/* While no connection can be taken, clients wait in the kernel's backlog. Without a pause between
 * tries the loop would spin. */
#define ACCEPT_PAUSE_MS 100

struct http_server {
    struct http_server_config config; /* Its certificate and key may be gone by now. */
    struct http_daemon *daemon;
    int listening_fd;
    struct event *incoming, *accept_again;
    struct log_limit accept_log;
    bool succeeded;
};

static void pause_accepting(struct http_server *server, const char *why)
{
    log_limited(&server->accept_log, clock_mono_ms(), "HTTP clients have to wait: %s", why);
    event_del(server->incoming);
    struct timeval pause = clock_timeval(ACCEPT_PAUSE_MS);
    evtimer_add(server->accept_again, &pause);
}

static void resume_accepting(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct http_server *server = argument;
    event_add(server->incoming, NULL);
}

static bool accept_one(struct http_server *server)
{
    struct http_connections *connections = http_daemon_connections(server->daemon);
    bool full = connections->count >= server->config.connections_max;
    struct http_connection *expendable =
        full ? http_connections_find_expendable(connections) : NULL;
    if (full && !expendable) {
        pause_accepting(server, "every connection is busy");
        return false;
    }
    struct sockaddr_storage peer;
    socklen_t length = sizeof(peer);
    int fd = accept4(server->listening_fd, (struct sockaddr *)&peer, &length,
                     SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
            pause_accepting(server, strerror(errno));
        return false;
    }
    if (expendable)
        http_connection_drop(expendable);
    return http_daemon_serve(server->daemon, fd, (struct sockaddr *)&peer, length);
}

static void accept_some(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct http_server *server = argument;
    size_t accepted = 0;
    while (accepted * ACCEPTS_SHARE < server->config.connections_max && accept_one(server))
        accepted++;
    http_daemon_run(server->daemon);
}

static bool is_unix_socket(int fd)
{
    int family = AF_UNSPEC;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
    return family == AF_UNIX;
}

struct http_server *http_server_new(const struct http_server_config *config, int listening_fd,
                                    struct error *err)
{
    bool loopback_names_only = !config->certificate && !is_unix_socket(listening_fd);
    struct http_daemon *daemon = http_daemon_new(config, loopback_names_only, err);
    if (!daemon) {
        close(listening_fd);
        return NULL;
    }
    struct http_server *server = NEW(struct http_server);
    server->config = *config;
    server->daemon = daemon;
    server->listening_fd = listening_fd;
    server->incoming =
        event_new(config->loop, listening_fd, EV_READ | EV_PERSIST, accept_some, server);
    server->accept_again = evtimer_new(config->loop, resume_accepting, server);
    evutil_make_socket_nonblocking(listening_fd);
    event_add(server->incoming, NULL);
    return server;
}

struct http_server *http_server_succeed(struct http_server *server, const char *certificate,
                                        const char *key, struct error *err)
{
    int fd = fcntl(server->listening_fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) {
        error_from_errno(err, errno, "cannot pass the listening socket on");
        return NULL;
    }
    struct http_server_config config = server->config;
    config.certificate = certificate;
    config.key = key;
    struct http_server *successor = http_server_new(&config, fd, err);
    if (successor) {
        server->succeeded = true;
        event_del(server->incoming);
        event_del(server->accept_again);
    }
    return successor;
}

bool http_server_is_succeeded(const struct http_server *server)
{
    return server->succeeded;
}

size_t http_server_connections(const struct http_server *server)
{
    return http_daemon_connections(server->daemon)->count;
}

void http_server_free(struct http_server *server)
{
    if (!server)
        return;
    http_daemon_free(server->daemon);
    event_free(server->incoming);
    event_free(server->accept_again);
    close(server->listening_fd);
    free(server);
}
