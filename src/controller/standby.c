#include "controller/standby.h"

#include <stdlib.h>

#include "base/log.h"
#include "controller/pki/authority.h"
#include "http/server.h"
#include "sys/clock.h"
#include "sys/net.h"
#include "sys/notify.h"

#define CONNECTIONS_MAX 64 /* For each socket. */

enum { DOOR_LOCAL, DOOR_API, DOOR_DCMANAGER, DOOR_COUNT };

struct standby {
    struct daemon *daemon;
    struct http_server *doors[DOOR_COUNT];
    json_t *roots;    /* Those that the doors' certificate is from, or NULL. */
    int64_t renew_ms; /* When to open the doors afresh. */
    bool announced, was_troubled;
    struct log_limit log;
};

static void answer(void *context, struct http_exchange *exchange)
{
    const struct leadership_view *view = &((const struct daemon *)context)->view;
    if (text_equal(http_path(exchange), "/healthz")) {
        struct buf body = {0};
        buf_add_text(&body, "{\"status\":\"ok\"}");
        http_reply(exchange, 200, "application/json", &body);
    } else if (view->troubled) {
        http_refuse(exchange, 503, "this controller cannot reach its database; see its log");
    } else if (view->standing == STANDING_RESIGNED) {
        http_refuse(exchange, 503, "this controller cannot start yet; see its log");
    } else {
        http_refuse(exchange, 503, "this controller is a standby; ask the one that leads");
    }
}

static void close_doors(struct standby *standby)
{
    for (size_t i = 0; i < DOOR_COUNT; i++) {
        http_server_free(standby->doors[i]);
        standby->doors[i] = NULL;
    }
}

/* A port for HTTPS stays silent until there are roots to certify it. */
static int open_port(struct http_server **door, const struct port *port,
                     struct http_server_config config, struct error *err)
{
    if (port->fd < 0 || (!net_is_loopback(port->fd) && !config.certificate))
        return 0;
    if (net_is_loopback(port->fd))
        config.certificate = config.key = NULL;
    int fd = port_copy(port, err);
    return fd >= 0 && (*door = http_server_new(&config, fd, err)) ? 0 : -1;
}

static int certify(struct standby *standby, char **certificate, char **key, struct error *err)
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

static int open_doors(struct standby *standby, struct error *err)
{
    struct daemon *daemon = standby->daemon;
    struct http_server **doors = standby->doors;
    struct http_server_config config = {.loop = daemon->loop,
                                        .connections_max = CONNECTIONS_MAX,
                                        .admit = answer,
                                        .context = daemon};
    int fd = data_folder_listen(daemon->folder, err);
    if (fd < 0 || !(doors[DOOR_LOCAL] = http_server_new(&config, fd, err)))
        return -1;

    char *certificate = NULL, *key = NULL;
    standby->renew_ms = NEVER;
    bool opened = !standby->roots || certify(standby, &certificate, &key, err) == 0;
    config.certificate = certificate;
    config.key = key;
    opened = opened && open_port(&doors[DOOR_API], &daemon->ports->api, config, err) == 0 &&
             open_port(&doors[DOOR_DCMANAGER], &daemon->ports->dcmanager, config, err) == 0;
    free(certificate);
    free(key);
    return opened ? 0 : -1;
}

static int keep_doors_open(struct standby *standby, struct error *err)
{
    json_t *roots = leadership_roots(standby->daemon->leadership);
    bool fresh = roots == standby->roots && clock_mono_ms() < standby->renew_ms;
    json_decref(standby->roots);
    standby->roots = roots;
    if (fresh)
        return 0;
    close_doors(standby);
    return open_doors(standby, err);
}

/* Each complaint that reaches the log is followed by a line that says when it is over. */
static void report(struct standby *standby)
{
    const struct leadership_view *view = &standby->daemon->view;
    if (view->troubled && !standby->was_troubled) {
        log_limited(&standby->log, clock_mono_ms(), "waiting for the %s", view->trouble.text);
        standby->announced &= standby->log.skipped > 0;
    } else if (!view->troubled && !standby->announced) {
        log_info("another controller leads; standing by");
    }
    notify_running(view->troubled ? "waiting for the database" : "standing by");
    standby->was_troubled = view->troubled;
    standby->announced |= !view->troubled;
}

/* When the leader is late, agents are left waiting at the door: they will be let in the moment that
 * we take over, and not only at their next try. */
static int stand(struct standby *standby, struct error *err)
{
    struct daemon *daemon = standby->daemon;
    if (daemon->view.standing == STANDING_BARRED) {
        *err = daemon->view.trouble;
        return -1;
    }
    if (daemon->view.standing == STANDING_UNSURE)
        return 0;
    ports_turn_agents_away(daemon->ports, !daemon->view.leader_late);
    if (keep_doors_open(standby, err) < 0)
        return -1;
    if (daemon->view.standing != STANDING_RESIGNED) /* The reason for that has been logged. */
        report(standby);
    return 0;
}

int standby_wait(struct daemon *daemon, struct error *err)
{
    struct standby standby = {.daemon = daemon};
    int rc = 0;
    daemon_look(daemon);
    while (daemon->view.standing != STANDING_LEADING && !daemon->told_to_stop &&
           (rc = stand(&standby, err)) == 0)
        daemon_turn(daemon, NEVER);
    ports_turn_agents_away(daemon->ports, false);
    close_doors(&standby);
    json_decref(standby.roots);
    return rc;
}
