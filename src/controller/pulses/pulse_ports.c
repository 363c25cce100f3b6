#include "controller/pulses/pulse_ports.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "controller/pulses/own_address.h"
#include "core/link.h"
#include "sys/clock.h"
#include "sys/net.h"
#include "sys/udp.h"

/* Bounds the open files and the kernel's memory. Each further address gets one line in the log. */
#define SOCKETS_MAX 128

/* Room for the pulses that come while the loop is busy. Beyond it, the kernel drops datagrams. */
#define SOCKET_BUFFER_BYTES (4 << 20)

#define BIND_RETRY_MS SECOND_MS

/* How often the interfaces are read, since a floating address may come after the lead does. */
#define SCAN_MS SECOND_MS

#define BATCH_DATAGRAMS 64

/* Keeps a flood from stalling the loop. The rest wait for the next turn. */
#define BATCHES_PER_TURN_MAX 128

struct pulse_port {
    char *name; /* The address as written. */
    union udp_address address;
    int fd;      /* -1 if it is not bound; the agent port's socket may serve it. */
    bool wanted; /* The groups named it when they were last read. */
    bool ready, complained;
};

struct pulse_ports {
    struct pulse_ports_config config;
    char *agent_address;
    struct index ports;
    size_t socket_count;
    uint64_t revision; /* The fleet's revision when the groups were last read. */
    int epoll_fd;      /* With it, a turn costs one system call, however many sockets are idle. */
    struct event *readable, *retry, *scan;
    struct own_address own_address;
    bool is_unlisted; /* Some network's list has no address of ours. */
};

static int open_socket(struct pulse_ports *ports, struct pulse_port *port, struct error *err)
{
    INDEX_FOREACH(const struct pulse_port, other, &ports->ports) {
        /* The kernel would refuse a second socket, and this one hears for both. */
        if (other->fd >= 0 && udp_address_covers(&other->address, &port->address))
            return udp_address_check_local(&port->address, err);
    }
    if (ports->socket_count == SOCKETS_MAX)
        return error_set(err, "the groups name more than %d addresses", SOCKETS_MAX);
    int fd = udp_listen(&port->address, SOCKET_BUFFER_BYTES, err);
    if (fd < 0)
        return -1;
    struct epoll_event interest = {.events = EPOLLIN, .data.fd = fd};
    if (epoll_ctl(ports->epoll_fd, EPOLL_CTL_ADD, fd, &interest) < 0) {
        error_from_errno(err, errno, "cannot watch the socket");
        close(fd);
        return -1;
    }
    port->fd = fd;
    ports->socket_count++;
    return 0;
}

static void open_port(struct pulse_ports *ports, struct pulse_port *port)
{
    struct error why;
    if (port->ready)
        return;
    port->ready = open_socket(ports, port, &why) == 0;
    if (port->ready) {
        log_info("listening for UDP pulses on %s", port->name);
        return;
    }
    if (!port->complained && why.kind == ERROR_NOT_FOUND)
        log_warn("cannot listen for UDP pulses on %s: %s; will keep trying. If it is the outside "
                 "of a NAT, forward it to UDP %s",
                 port->name, why.text, ports->agent_address);
    else if (!port->complained)
        log_warn("cannot listen for UDP pulses on %s: %s; will keep trying", port->name, why.text);
    port->complained = true;
    struct timeval delay = clock_timeval(BIND_RETRY_MS);
    evtimer_add(ports->retry, &delay);
}

static void open_ports(struct pulse_ports *ports)
{
    /* The agent port comes first, since it may be a wildcard that covers the others. */
    struct pulse_port *agent_port = index_find(&ports->ports, ports->agent_address);
    if (agent_port)
        open_port(ports, agent_port);
    INDEX_FOREACH(struct pulse_port, port, &ports->ports)
        open_port(ports, port);
}

static void close_unwanted(struct pulse_ports *ports)
{
    for (size_t i = ports->ports.count; i-- > 0;) {
        struct pulse_port *port = index_at(&ports->ports, i);
        if (port->wanted)
            continue;
        index_remove(&ports->ports, port);
        if (port->fd >= 0) {
            INDEX_FOREACH(struct pulse_port, other, &ports->ports) {
                if (other->fd < 0 && udp_address_covers(&port->address, &other->address))
                    other->ready = false;
            }
            epoll_ctl(ports->epoll_fd, EPOLL_CTL_DEL, port->fd, NULL);
            close(port->fd);
            ports->socket_count--;
        }
        free(port->name);
        free(port);
    }
}

static void want(struct pulse_ports *ports, const char *name)
{
    struct pulse_port *port = index_find(&ports->ports, name);
    if (!port) {
        struct error ignored; /* The core has checked the address. */
        union udp_address address;
        if (udp_address_read(name, &address, &ignored) < 0)
            return;
        port = NEW(struct pulse_port);
        *port = (struct pulse_port){.name = xstrdup(name), .address = address, .fd = -1};
        index_add(&ports->ports, port);
    }
    port->wanted = true;
}

static void want_none(struct pulse_ports *ports)
{
    INDEX_FOREACH(struct pulse_port, port, &ports->ports)
        port->wanted = false;
}

/* With none of our own in a list, the first is as good as any: the network falls silent, and the
 * alarm for that leads to the log. */
static const char *address_of(const struct pulse_ports *ports, const json_t *network)
{
    if (!json_is_array(network))
        return json_string_value(network);
    const char *own = own_address_pick(&ports->own_address, network);
    return own ? own : json_string_value(json_array_get(network, 0));
}

json_t *pulse_ports_resolve_settings(const struct pulse_ports *ports, json_t *settings)
{
    json_t *networks = json_object_get(settings, "networks"), *network;
    if (!networks)
        return json_incref(settings);
    json_t *resolved = json_copy(settings), *addresses = json_object();
    const char *name;
    json_object_foreach(networks, name, network)
        json_put_text(addresses, name, address_of(ports, network));
    json_put(resolved, "networks", addresses);
    return resolved;
}

/* A new array of the address that we take from each list. */
static json_t *choices(struct pulse_ports *ports)
{
    json_t *chosen = json_array(), *network;
    bool is_unlisted = false;
    INDEX_FOREACH(const struct group, group, &core_fleet(ports->config.core)->groups) {
        const char *name;
        json_object_foreach(group->spec.heartbeat.networks, name, network) {
            if (!json_is_array(network))
                continue;
            json_array_append_new(chosen, json_text(address_of(ports, network)));
            if (is_unlisted || own_address_pick(&ports->own_address, network))
                continue;
            if (!ports->is_unlisted)
                log_warn("the network %s of the group %s lists no address of this controller; add "
                         "one that it has or, behind a NAT, one that it is given with --advertise",
                         name, group->name);
            is_unlisted = true;
        }
    }
    ports->is_unlisted = is_unlisted;
    return chosen;
}

static void follow_groups(struct pulse_ports *ports)
{
    const struct fleet *fleet = core_fleet(ports->config.core);
    ports->revision = fleet->revision;
    want_none(ports);
    INDEX_FOREACH(const struct group, group, &fleet->groups) {
        const char *name;
        json_t *network;
        json_object_foreach(group->spec.heartbeat.networks, name, network) {
            want(ports, address_of(ports, network));
            want(ports, ports->agent_address);
            if (json_is_array(network) && !evtimer_pending(ports->scan, NULL))
                evtimer_add(ports->scan, &(struct timeval){0});
        }
    }
    close_unwanted(ports);
    open_ports(ports);
}

static void on_scan(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct pulse_ports *ports = argument;
    json_t *before = choices(ports);
    own_address_scan(&ports->own_address);
    json_t *after = choices(ports);
    struct timeval delay = clock_timeval(SCAN_MS);
    if (json_array_size(after) > 0)
        evtimer_add(ports->scan, &delay);
    if (!json_equal(before, after)) {
        follow_groups(ports);
        link_repeat_settings(ports->config.core);
    }
    json_decref(before);
    json_decref(after);
}

/* Returns whether more may be waiting. */
static bool read_batch(struct pulse_ports *ports, int fd)
{
    unsigned char data[BATCH_DATAGRAMS][DATAGRAM_BYTES_MAX + 1]; /* A byte more shows an excess. */
    struct iovec parts[BATCH_DATAGRAMS];
    struct mmsghdr messages[BATCH_DATAGRAMS];
    for (size_t i = 0; i < BATCH_DATAGRAMS; i++) {
        parts[i] = (struct iovec){data[i], sizeof(data[i])};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    int count = recvmmsg(fd, messages, BATCH_DATAGRAMS, 0, NULL);
    struct instant now = clock_now();
    uint64_t *counts = ports->config.stats->datagrams;
    for (int i = 0; i < count; i++)
        counts[pulse_keys_receive(ports->config.keys, data[i], messages[i].msg_len, now)]++;
    return count == BATCH_DATAGRAMS;
}

void pulse_ports_serve(struct pulse_ports *ports)
{
    if (ports->revision != core_fleet(ports->config.core)->revision)
        follow_groups(ports);
    if (ports->socket_count == 0)
        return;
    struct epoll_event ready[SOCKETS_MAX];
    int count = epoll_wait(ports->epoll_fd, ready, SOCKETS_MAX, 0);
    for (int i = 0; i < count; i++) {
        /* The sockets get equal shares, so that a flood on one network does not silence another. */
        int batches = BATCHES_PER_TURN_MAX / count;
        while (batches > 0 && read_batch(ports, ready[i].data.fd))
            batches--;
    }
}

/* This only wakes the loop. The term then calls pulse_ports_serve(). */
static void on_readable(evutil_socket_t fd, short what, void *ports)
{
    (void)fd, (void)what, (void)ports;
}

static void on_retry(evutil_socket_t fd, short what, void *ports)
{
    (void)fd, (void)what;
    open_ports(ports);
}

struct pulse_ports *pulse_ports_new(const struct pulse_ports_config *config, int agent_fd,
                                    struct error *err)
{
    int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0) {
        error_from_errno(err, errno, "cannot watch for UDP pulses");
        return NULL;
    }
    struct pulse_ports *ports = NEW(struct pulse_ports);
    ports->config = *config;
    ports->agent_address = net_local_address(agent_fd);
    ports->epoll_fd = epoll_fd;
    ports->readable = event_new(config->loop, epoll_fd, EV_READ | EV_PERSIST, on_readable, ports);
    ports->retry = evtimer_new(config->loop, on_retry, ports);
    ports->scan = evtimer_new(config->loop, on_scan, ports);
    ports->own_address.advertised = config->advertised;
    own_address_scan(&ports->own_address);
    event_add(ports->readable, NULL);
    follow_groups(ports);
    return ports;
}

void pulse_ports_free(struct pulse_ports *ports)
{
    if (!ports)
        return;
    want_none(ports);
    close_unwanted(ports);
    index_fini(&ports->ports);
    event_free(ports->readable);
    event_free(ports->retry);
    event_free(ports->scan);
    own_address_fini(&ports->own_address);
    close(ports->epoll_fd);
    free(ports->agent_address);
    free(ports);
}
