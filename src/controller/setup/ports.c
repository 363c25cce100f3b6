#include "controller/setup/ports.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "sys/net.h"

/* Keeps a turn of the loop short. The rest wait for the next. */
#define TURNED_AWAY_PER_TURN_MAX 256

static int bind_port(struct port *port, const char *flag, struct error *err)
{
    if (port->listen && (port->fd = net_listen(port->listen, err)) < 0)
        return error_prefix(err, "%s", flag);
    return 0;
}

static void add_api_names(struct addresses *names, const struct port *port,
                          const struct options *options)
{
    if (port->fd < 0 || net_is_loopback(port->fd))
        return;
    char own_name[HOST_NAME_MAX + 1] = "";
    struct error unfit;
    if (gethostname(own_name, HOST_NAME_MAX) == 0 && host_name_check(own_name, &unfit) == 0)
        addresses_add(names, own_name);
    addresses_add(names, "localhost");
    addresses_add_host_of(names, port->listen);
    for (const char *const *address = options->advertise; *address; address++)
        addresses_add_host_of(names, *address);

    struct addresses listening = {0};
    addresses_add_listening(&listening, port->fd, ADDRESSES_MAX - names->count);
    for (size_t i = 0; i < listening.count; i++)
        addresses_add_host_of(names, listening.items[i]);
    addresses_fini(&listening);
}

static void hang_up(evutil_socket_t listener, short what, void *argument)
{
    (void)what, (void)argument;
    for (int i = 0, fd; i < TURNED_AWAY_PER_TURN_MAX; i++) {
        if ((fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) < 0)
            return;
        close(fd);
    }
}

struct ports *ports_bind(const struct options *options, struct event_base *loop, struct error *err)
{
    struct ports *ports = NEW(struct ports);
    *ports = (struct ports){.api = {options->api_listen, -1},
                            .agents = {options->agent_listen, -1},
                            .dcmanager = {options->dcmanager_listen, -1}};
    if (bind_port(&ports->api, "--api-listen", err) < 0 ||
        bind_port(&ports->agents, "--agent-listen", err) < 0 ||
        bind_port(&ports->dcmanager, "--dcmanager-listen", err) < 0) {
        ports_free(ports);
        return NULL;
    }
    for (const char *const *address = options->advertise; *address; address++)
        addresses_add(&ports->advertised, *address);
    if (ports->advertised.count == 0)
        addresses_add_listening(&ports->advertised, ports->agents.fd, ADVERTISED_MAX);
    add_api_names(&ports->api_names, &ports->api, options);
    add_api_names(&ports->api_names, &ports->dcmanager, options);
    ports->refuse_agents = event_new(loop, ports->agents.fd, EV_READ | EV_PERSIST, hang_up, NULL);
    return ports;
}

void ports_free(struct ports *ports)
{
    if (!ports)
        return;
    if (ports->refuse_agents)
        event_free(ports->refuse_agents);
    const int fds[] = {ports->api.fd, ports->agents.fd, ports->dcmanager.fd};
    for (size_t i = 0; i < ARRAY_LEN(fds); i++) {
        if (fds[i] >= 0)
            close(fds[i]);
    }
    addresses_fini(&ports->advertised);
    addresses_fini(&ports->api_names);
    free(ports);
}

int port_copy(const struct port *port, struct error *err)
{
    int fd = fcntl(port->fd, F_DUPFD_CLOEXEC, 0);
    return fd >= 0 ? fd : error_from_errno(err, errno, "cannot serve on %s", port->listen);
}

void ports_turn_agents_away(struct ports *ports, bool away)
{
    if (away)
        event_add(ports->refuse_agents, NULL);
    else
        event_del(ports->refuse_agents);
}
