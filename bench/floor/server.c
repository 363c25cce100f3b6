#include <event2/listener.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "floor.h"
#include "wire.h"

struct peer {
    struct wire wire;
    bool has_pulsed;
};

static struct {
    struct event_base *loop;
    SSL_CTX *context;
    struct peer *peers;
    size_t count, accepted, connected, answered, pulses;
} server;

static void report(const char *word, size_t number)
{
    printf("%s %zu\n", word, number);
    fflush(stdout);
}

static void on_frame(struct wire *wire, enum wire_type type, bool wants_echo)
{
    struct peer *peer = (struct peer *)wire;
    if (type == WIRE_MESSAGE) {
        if (++server.answered == server.count)
            report("answered", server.pulses);
        return;
    }
    server.pulses++;
    if (wants_echo)
        wire_send(wire, WIRE_ECHO, false);
    if (!peer->has_pulsed && ++server.connected == server.count)
        report("connected", server.pulses);
    peer->has_pulsed = true;
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *from,
                      int from_length, void *unused)
{
    (void)from, (void)from_length, (void)unused;
    static const struct wire_handlers handlers = {.received = on_frame};
    wire_open(&server.peers[server.accepted].wire, server.loop, server.context, fd, &handlers);
    if (++server.accepted == server.count)
        evconnlistener_disable(listener);
}

static void on_signal(evutil_socket_t number, short what, void *unused)
{
    (void)what, (void)unused;
    if (number == SIGUSR2) {
        report("counted", server.pulses);
        return;
    }
    require(server.connected == server.count, "ask before all are connected");
    server.answered = 0;
    for (size_t i = 0; i < server.count; i++)
        wire_send(&server.peers[i].wire, WIRE_MESSAGE, false);
}

static void watch_signal(int number)
{
    struct event *event = evsignal_new(server.loop, number, on_signal, NULL);
    require(event && evsignal_add(event, NULL) == 0, "watch a signal");
}

void server_run(struct sockaddr_in address, size_t count)
{
    server.count = count;
    server.peers = calloc(count, sizeof(struct peer));
    server.context = wire_context_new(TLS_server_method(), "server.pem");
    server.loop = event_base_new();
    require(server.peers && server.loop, "start");
    watch_signal(SIGUSR1);
    watch_signal(SIGUSR2);

    socklen_t length = sizeof(address);
    struct sockaddr *bound = (struct sockaddr *)&address;
    struct evconnlistener *listener =
        evconnlistener_new_bind(server.loop, on_accept, NULL, 0, SOMAXCONN, bound, (int)length);
    require(listener && getsockname(evconnlistener_get_fd(listener), bound, &length) == 0,
            "listen");
    report("listening", ntohs(address.sin_port));
    event_base_dispatch(server.loop);
}
