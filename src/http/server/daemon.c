#include "http/server/daemon.h"

#include <stdlib.h>
#include <string.h>

#include "http/server/exchange_driver.h"
#include "sys/clock.h"

/* libmicrohttpd's memory for one connection, which bounds the head of a request. It refuses a
 * longer one itself, with 414 or 431 and an HTML body. */
#define CONNECTION_BYTES_MAX ((size_t)64 * 1024)

/* Silence within a body or a reply closes the connection, long before that phase's deadline. */
#define SILENCE_TIMEOUT_S 30U

#define FINAL_RUNS 4 /* Enough to resume a connection and write its reply. */
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

struct http_daemon {
    struct http_server_config config;
    char *certificate, *key; /* Copies, which libmicrohttpd borrows. */
    struct MHD_Daemon *mhd;
    struct event *activity, *run_timer;
    struct http_connections connections;
    struct exchange_driver *driver;
};

/* Returns whether libmicrohttpd has more to do at once. */
static bool run_once(struct http_daemon *daemon)
{
    evtimer_del(daemon->run_timer);
    MHD_run(daemon->mhd);

    MHD_UNSIGNED_LONG_LONG timeout_ms;
    bool woken = evtimer_pending(daemon->run_timer, NULL);
    if (woken || MHD_get_timeout(daemon->mhd, &timeout_ms) != MHD_YES)
        return false;
    struct timeval timeout = clock_timeval((int64_t)timeout_ms);
    evtimer_add(daemon->run_timer, &timeout);
    return timeout_ms == 0;
}

/* libmicrohttpd reads a request in one run and sends its reply in the next. On a busy loop, a reply
 * that is ready should not wait a whole turn for that. */
void http_daemon_run(struct http_daemon *daemon)
{
    if (run_once(daemon))
        run_once(daemon);
}

bool http_daemon_has_work(struct http_daemon *daemon)
{
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    return MHD_get_timeout(daemon->mhd, &timeout_ms) == MHD_YES && timeout_ms == 0;
}

static void on_activity(evutil_socket_t fd, short what, void *daemon)
{
    (void)fd, (void)what;
    http_daemon_run(daemon);
}

static void connection_changed(void *connections, struct MHD_Connection *mhd, void **slot,
                               enum MHD_ConnectionNotificationCode change)
{
    if (change == MHD_CONNECTION_NOTIFY_CLOSED)
        http_connection_closed(*slot);
    else
        *slot = http_connection_opened(connections, mhd);
}

/* Decoding a whole path would turn %2F into a separator and cut it short at %00. */
static size_t keep_encoded(void *unused, struct MHD_Connection *mhd, char *text)
{
    (void)unused, (void)mhd;
    return strlen(text);
}

static struct MHD_Daemon *start(struct http_daemon *daemon)
{
    static char priorities[] = TLS_PRIORITIES;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, daemon->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, daemon->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, priorities},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME;
    if (daemon->certificate)
        flags |= MHD_USE_TLS;
    else
        tls[0].option = MHD_OPTION_END;

    /* libmicrohttpd's limit only has to stay clear of ours, with room for dropped connections to
     * close. */
    unsigned limit = 2U * (unsigned)daemon->config.connections_max;
    /* clang-format off */
    return MHD_start_daemon(flags, 0, NULL, NULL, exchange_driver_advance, daemon->driver,
                            MHD_OPTION_NOTIFY_COMPLETED, exchange_driver_end, daemon->driver,
                            MHD_OPTION_NOTIFY_CONNECTION, connection_changed, &daemon->connections,
                            MHD_OPTION_UNESCAPE_CALLBACK, keep_encoded, NULL,
                            MHD_OPTION_CONNECTION_LIMIT, limit,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES_MAX,
                            MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_TIMEOUT_S,
                            MHD_OPTION_STRICT_FOR_CLIENT, 1,
                            MHD_OPTION_ARRAY, tls,
                            MHD_OPTION_END);
    /* clang-format on */
}

static void release(struct http_daemon *daemon)
{
    exchange_driver_free(daemon->driver);
    http_connections_fini(&daemon->connections);
    event_free(daemon->run_timer);
    if (daemon->key)
        explicit_bzero(daemon->key, strlen(daemon->key));
    free(daemon->key);
    free(daemon->certificate);
    free(daemon);
}

struct http_daemon *http_daemon_new(const struct http_server_config *config,
                                    bool loopback_names_only, struct error *err)
{
    struct http_daemon *daemon = NEW(struct http_daemon);
    daemon->config = *config;
    daemon->certificate = xstrdup(config->certificate);
    daemon->key = xstrdup(config->key);
    daemon->run_timer = evtimer_new(config->loop, on_activity, daemon);
    http_connections_init(&daemon->connections, config->loop, daemon->run_timer);
    daemon->driver =
        exchange_driver_new(&daemon->config, &daemon->connections, loopback_names_only);

    daemon->mhd = start(daemon);
    if (!daemon->mhd) {
        error_set(err, "libmicrohttpd cannot start%s",
                  config->certificate ? " HTTPS: it lacks TLS, or refuses the certificate" : "");
        release(daemon);
        return NULL;
    }
    int epoll_fd = MHD_get_daemon_info(daemon->mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    daemon->activity = event_new(config->loop, epoll_fd, EV_READ | EV_PERSIST, on_activity, daemon);
    event_add(daemon->activity, NULL);
    return daemon;
}

void http_daemon_free(struct http_daemon *daemon)
{
    exchange_driver_stop(daemon->driver);
    for (int i = 0; i < FINAL_RUNS; i++)
        MHD_run(daemon->mhd);
    event_free(daemon->activity);
    MHD_stop_daemon(daemon->mhd);
    release(daemon);
}

bool http_daemon_serve(struct http_daemon *daemon, int fd, const struct sockaddr *peer,
                       socklen_t length)
{
    return MHD_add_connection(daemon->mhd, fd, peer, length) == MHD_YES;
}

struct http_connections *http_daemon_connections(struct http_daemon *daemon)
{
    return &daemon->connections;
}
