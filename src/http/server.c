/* Connections: accepting them, timing them out and making room. libmicrohttpd is given sockets
 * instead of the listener, because when it is full it only stops accepting, which would let idle
 * clients lock everyone out. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "http/server_private.h"
#include "sys/clock.h"

#define CONNECTION_BYTES_MAX ((size_t)64 * 1024) /* Bounds the head of a request. */
#define SILENCE_TIMEOUT_S 30U
#define LINGER_MS (5 * SECOND_MS)
#define ACCEPTS_SHARE 8 /* One turn accepts at most one in so many of the connections allowed. */
#define ACCEPT_PAUSE_MS 100
#define FINAL_RUNS 4 /* Enough to resume a connection and write its reply. */
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static void arm(struct event *timer, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    evtimer_add(timer, &delay);
}

void server_wake(struct http_server *server)
{
    arm(server->run, 0);
}

/* Returns whether MHD has more to do at once. */
static bool run_once(struct http_server *server)
{
    evtimer_del(server->run);
    MHD_run(server->daemon);

    MHD_UNSIGNED_LONG_LONG timeout_ms;
    bool woken = evtimer_pending(server->run, NULL);
    if (woken || MHD_get_timeout(server->daemon, &timeout_ms) != MHD_YES)
        return false;
    arm(server->run, (int64_t)timeout_ms);
    return timeout_ms == 0;
}

/* MHD reads a request in one run and sends its reply in the next. On a busy loop, a reply that is
 * ready should not wait a whole turn for that. */
static void run(evutil_socket_t fd, short what, void *server)
{
    (void)fd, (void)what;
    if (run_once(server))
        run_once(server);
}

void connection_set_deadline(struct connection *connection, int64_t delay_ms)
{
    arm(connection->deadline, delay_ms);
}

void connection_await_request(struct connection *connection)
{
    if (list_is_linked(&connection->link))
        list_append(&connection->server->connections, &connection->link);
    connection_set_deadline(connection, HEAD_TIMEOUT_MS);
}

static void connection_unlist(struct connection *connection)
{
    connection->server->connection_count -= list_is_linked(&connection->link);
    list_remove(&connection->link);
}

static void connection_free(struct connection *connection)
{
    connection_unlist(connection);
    if (connection->drain) {
        event_free(connection->drain);
        close(connection->fd);
    }
    event_free(connection->deadline);
    free(connection);
}

/* libmicrohttpd has no call that closes a connection, but closes one that it finds shut down. */
void connection_drop(struct connection *connection)
{
    if (connection->drain) {
        connection_free(connection);
        return;
    }
    connection_unlist(connection);
    shutdown(connection->fd, SHUT_RDWR);
    if (connection->exchange)
        http_stream_wake(connection->exchange);
    server_wake(connection->server);
}

static bool connection_is_suspended(const struct connection *connection)
{
    return connection->exchange && connection->exchange->state == EXCHANGE_SUSPENDED;
}

static void deadline_passed(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct connection *connection = argument;
    if (connection_is_suspended(connection))
        http_refuse(connection->exchange, MHD_HTTP_GATEWAY_TIMEOUT,
                    "the request is taking too long and may yet take effect; look before you "
                    "repeat it");
    else
        connection_drop(connection);
}

static void drain(evutil_socket_t fd, short what, void *connection)
{
    (void)what;
    char discarded[CONNECTION_BYTES_MAX];
    ssize_t length = read(fd, discarded, sizeof(discarded));
    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR))
        connection_free(connection);
}

/* Closing on a client that is still sending would show it a broken pipe instead of our reason. */
static void connection_close(struct connection *connection)
{
    bool wanted = connection->linger && list_is_linked(&connection->link);
    int fd = wanted ? fcntl(connection->fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (fd < 0) {
        connection_free(connection);
        return;
    }
    connection->fd = fd;
    connection->drain =
        event_new(connection->server->config.loop, fd, EV_READ | EV_PERSIST, drain, connection);
    event_add(connection->drain, NULL);
    connection_set_deadline(connection, LINGER_MS);
}

static void connection_changed(void *argument, struct MHD_Connection *mhd, void **slot,
                               enum MHD_ConnectionNotificationCode change)
{
    struct http_server *server = argument;
    if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
        connection_close(*slot);
        return;
    }
    struct connection *connection = NEW(struct connection);
    connection->server = server;
    connection->fd = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    connection->deadline = evtimer_new(server->config.loop, deadline_passed, connection);
    list_append(&server->connections, &connection->link);
    server->connection_count++;
    connection_await_request(connection);
    *slot = connection;
}

/* The oldest connection that is doing nothing for a known user, or NULL. */
static struct connection *find_expendable(struct http_server *server)
{
    LIST_EACH(link, &server->connections) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a freed connection has left the list. */
        bool serving = connection->exchange && connection->exchange->receiver.authenticated;
        if (!serving && !connection_is_suspended(connection))
            return connection;
    }
    return NULL;
}

/* Callers wait in the kernel's backlog meanwhile. Without a pause the loop would spin. */
static void pause_accepting(struct http_server *server, const char *why)
{
    log_limited(&server->accept_log, clock_mono_ms(), "HTTP clients have to wait: %s", why);
    event_del(server->incoming);
    arm(server->accept_again, ACCEPT_PAUSE_MS);
}

static void resume_accepting(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct http_server *server = argument;
    event_add(server->incoming, NULL);
}

static bool accept_one(struct http_server *server)
{
    bool full = server->connection_count >= server->config.connections_max;
    struct connection *expendable = full ? find_expendable(server) : NULL;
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
        connection_drop(expendable);
    return MHD_add_connection(server->daemon, fd, (struct sockaddr *)&peer, length) == MHD_YES;
}

static void accept_some(evutil_socket_t fd, short what, void *argument)
{
    struct http_server *server = argument;
    size_t accepted = 0;
    while (accepted * ACCEPTS_SHARE < server->config.connections_max && accept_one(server))
        accepted++;
    run(fd, what, server);
}

/* Decoding a whole path would turn %2F into a separator and cut it short at %00. */
static size_t keep_encoded(void *unused, struct MHD_Connection *mhd, char *text)
{
    (void)unused, (void)mhd;
    return strlen(text);
}

static struct MHD_Daemon *start_daemon(struct http_server *server)
{
    static char priorities[] = TLS_PRIORITIES;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, priorities},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME;
    if (server->certificate)
        flags |= MHD_USE_TLS;
    else
        tls[0].option = MHD_OPTION_END;

    /* Its limit only has to stay clear of ours, with room for dropped connections to close. */
    /* clang-format off */
    return MHD_start_daemon(flags, 0, NULL, NULL, exchange_advance, server,
                            MHD_OPTION_NOTIFY_COMPLETED, exchange_end, server,
                            MHD_OPTION_NOTIFY_CONNECTION, connection_changed, server,
                            MHD_OPTION_UNESCAPE_CALLBACK, keep_encoded, NULL,
                            MHD_OPTION_CONNECTION_LIMIT, 2U * (unsigned)server->config.connections_max,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES_MAX,
                            MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_TIMEOUT_S,
                            MHD_OPTION_STRICT_FOR_CLIENT, 1,
                            MHD_OPTION_ARRAY, tls,
                            MHD_OPTION_END);
    /* clang-format on */
}

static bool is_unix_socket(int fd)
{
    int family = AF_UNSPEC;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof(family)});
    return family == AF_UNIX;
}

static void server_release(struct http_server *server)
{
    close(server->listening_fd);
    if (server->key)
        explicit_bzero(server->key, strlen(server->key));
    free(server->key);
    free(server->certificate);
    free(server);
}

struct http_server *http_server_new(const struct http_server_config *config, int listening_fd,
                                    struct error *err)
{
    struct http_server *server = NEW(struct http_server);
    server->config = *config;
    server->certificate = xstrdup(config->certificate);
    server->key = xstrdup(config->key);
    server->listening_fd = listening_fd;
    server->loopback_names_only = !config->certificate && !is_unix_socket(listening_fd);
    list_init(&server->connections);

    server->daemon = start_daemon(server);
    if (!server->daemon) {
        error_set(err, "libmicrohttpd cannot start%s",
                  config->certificate ? " HTTPS: it lacks TLS, or refuses the certificate" : "");
        server_release(server);
        return NULL;
    }
    int epoll_fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    server->activity = event_new(config->loop, epoll_fd, EV_READ | EV_PERSIST, run, server);
    server->run = evtimer_new(config->loop, run, server);
    server->incoming =
        event_new(config->loop, listening_fd, EV_READ | EV_PERSIST, accept_some, server);
    server->accept_again = evtimer_new(config->loop, resume_accepting, server);
    evutil_make_socket_nonblocking(listening_fd);
    event_add(server->activity, NULL);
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
    return server->connection_count;
}

/* Stopping the daemon with a connection suspended would abort the process. */
static void resume_suspended(struct http_server *server)
{
    LIST_EACH(link, &server->connections) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);
        if (connection_is_suspended(connection))
            http_refuse(connection->exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                        "the server stopped before it could answer");
        else if (connection->exchange)
            http_stream_wake(connection->exchange);
    }
}

void http_server_free(struct http_server *server)
{
    if (!server)
        return;
    server->stopping = true;
    resume_suspended(server);
    for (int i = 0; i < FINAL_RUNS; i++)
        MHD_run(server->daemon);
    event_free(server->activity);
    MHD_stop_daemon(server->daemon);

    for (struct list *lingering; (lingering = list_pop(&server->connections));)
        connection_free(CONTAINER_OF(lingering, struct connection, link));
    event_free(server->run);
    event_free(server->incoming);
    event_free(server->accept_again);
    server_release(server);
}
