#include "controller/standby.h"

#include <stdlib.h>

#include "base/log.h"
#include "controller/pki/authority.h"
#include "http/server.h"
#include "sys/clock.h"
#include "sys/net.h"
#include "sys/notify.h"

/* For each listener. A standby's answers are immediate, so few are needed. Beyond this, the oldest
 * idle connection is closed. */
#define CONNECTIONS_MAX 64

enum { LISTENER_LOCAL, LISTENER_API, LISTENER_DCMANAGER, LISTENER_COUNT };

struct standby {
    struct daemon *daemon;
    struct http_server *listeners[LISTENER_COUNT];
    json_t *roots;    /* The roots that the listeners' certificate is from, or NULL. */
    int64_t renew_ms; /* When to open the listeners afresh, with a new certificate. */
    bool announced, was_failing;
    struct log_limit log;
};

static void answer(void *context, struct http_exchange *exchange)
{
    const struct leadership_view *view = &((const struct daemon *)context)->view;
    if (text_equal(http_path(exchange), "/healthz")) {
        struct buf body = {0};
        buf_add_text(&body, "{\"status\":\"ok\"}");
        http_reply(exchange, 200, "application/json", &body);
    } else if (view->failing) {
        http_refuse(exchange, 503, "this controller cannot reach its database; see its log");
    } else if (view->state == LEADERSHIP_RESIGNED) {
        http_refuse(exchange, 503, "this controller cannot start yet; see its log");
    } else {
        http_refuse(exchange, 503, "this controller is a standby; ask the one that leads");
    }
}

static void close_listeners(struct standby *standby)
{
    for (size_t i = 0; i < LISTENER_COUNT; i++) {
        http_server_free(standby->listeners[i]);
        standby->listeners[i] = NULL;
    }
}

/* A port for HTTPS stays silent until there are roots to certify it. */
static int open_port(struct http_server **listener, const struct port *port,
                     struct http_server_config config, struct error *err)
{
    if (port->fd < 0 || (!net_is_loopback(port->fd) && !config.certificate))
        return 0;
    if (net_is_loopback(port->fd))
        config.certificate = config.key = NULL;
    int fd = port_copy(port, err);
    return fd >= 0 && (*listener = http_server_new(&config, fd, err)) ? 0 : -1;
}

static int issue_certificate(struct standby *standby, char **certificate, char **key,
                             struct error *err)
{
    const struct daemon *daemon = standby->daemon;
    const struct addresses *names = &daemon->ports->api_names;
    struct authority *authority = authority_new(standby->roots, daemon->folder->ca,
                                                daemon->options->agent_cert_lifetime_ms, err);
    if (!authority)
        return -1;
    standby->renew_ms = clock_mono_ms() + authority_server_lifetime_ms(authority) / 2;
    int rc =
        names->count ? authority_issue_server(authority, names->items, certificate, key, err) : 0;
    authority_free(authority);
    return rc;
}

static int open_listeners(struct standby *standby, struct error *err)
{
    struct daemon *daemon = standby->daemon;
    struct http_server **listeners = standby->listeners;
    struct http_server_config config = {.loop = daemon->loop,
                                        .connections_max = CONNECTIONS_MAX,
                                        .on_request = answer,
                                        .context = daemon};
    int fd = data_folder_listen(daemon->folder, err);
    if (fd < 0 || !(listeners[LISTENER_LOCAL] = http_server_new(&config, fd, err)))
        return -1;

    char *certificate = NULL, *key = NULL;
    standby->renew_ms = NEVER;
    bool opened = !standby->roots || issue_certificate(standby, &certificate, &key, err) == 0;
    config.certificate = certificate;
    config.key = key;
    opened = opened && open_port(&listeners[LISTENER_API], &daemon->ports->api, config, err) == 0 &&
             open_port(&listeners[LISTENER_DCMANAGER], &daemon->ports->dcmanager, config, err) == 0;
    free(certificate);
    free(key);
    return opened ? 0 : -1;
}

static int refresh_listeners(struct standby *standby, struct error *err)
{
    json_t *roots = leadership_roots(standby->daemon->leadership);
    bool fresh = roots == standby->roots && clock_mono_ms() < standby->renew_ms;
    json_decref(standby->roots);
    standby->roots = roots;
    if (fresh)
        return 0;
    close_listeners(standby);
    return open_listeners(standby, err);
}

/* Each complaint that reaches the log is followed by a line that says when it is over. */
static void report(struct standby *standby)
{
    const struct leadership_view *view = &standby->daemon->view;
    if (view->failing && !standby->was_failing) {
        log_limited(&standby->log, clock_mono_ms(), "waiting for the %s", view->error.text);
        standby->announced &= standby->log.skipped > 0;
    } else if (!view->failing && !standby->announced) {
        log_info("another controller leads; standing by");
    }
    notify_running(view->failing ? "waiting for the database" : "standing by");
    standby->was_failing = view->failing;
    standby->announced |= !view->failing;
}

/* When the leader is late, agents are left waiting in the port's backlog: they will be let in the
 * moment that we take over, and not only at their next try. */
static int follow_leadership(struct standby *standby, struct error *err)
{
    struct daemon *daemon = standby->daemon;
    if (daemon->view.state == LEADERSHIP_BARRED) {
        *err = daemon->view.error;
        return -1;
    }
    if (daemon->view.state == LEADERSHIP_UNKNOWN)
        return 0;
    ports_turn_agents_away(daemon->ports, !daemon->view.leader_late);
    if (refresh_listeners(standby, err) < 0)
        return -1;
    if (daemon->view.state != LEADERSHIP_RESIGNED) /* The reason for that has been logged. */
        report(standby);
    return 0;
}

int standby_wait(struct daemon *daemon, struct error *err)
{
    struct standby standby = {.daemon = daemon};
    int rc = 0;
    daemon_poll_leadership(daemon);
    while (daemon->view.state != LEADERSHIP_LEADING && !daemon->told_to_stop &&
           (rc = follow_leadership(&standby, err)) == 0)
        daemon_turn(daemon, NEVER);
    ports_turn_agents_away(daemon->ports, false);
    close_listeners(&standby);
    json_decref(standby.roots);
    return rc;
}
