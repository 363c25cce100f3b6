#include "link/transport/udp_pulser.h"

#include <stdlib.h>
#include <string.h>

#include "sys/clock.h"

struct beacon {
    struct dialer *dialer;
    void (*complain)(void *context, const char *text);
    void *context;

    struct event *timer;
    json_t *networks;
    bool complained[BEACON_NETWORKS_MAX];
    struct datagram_key key;
    uint64_t counter;
};

static int send_pulse(struct beacon *beacon, const char *network, const char *address,
                      struct error *err)
{
    struct dialer *dialer = beacon->dialer;
    union udp_address to;
    if (udp_address_read(address, &to, err) < 0)
        return -1;
    if (!dialer->mac)
        dialer->mac = datagram_mac_new(err);
    if (!dialer->mac)
        return -1;
    unsigned char data[DATAGRAM_BYTES_MAX];
    size_t length = datagram_write(data, network, beacon->counter, &beacon->key, dialer->mac);
    if (length == 0)
        return error_set(err, "cannot sign a pulse");
    return udp_send(&dialer->udp, &to, data, length, err);
}

static void send_round(struct beacon *beacon)
{
    size_t place = 0;
    const char *network;
    json_t *value;
    beacon->counter++;
    json_object_foreach(beacon->networks, network, value) {
        struct error why;
        const char *address = json_is_string(value) ? json_string_value(value) : "";
        if (send_pulse(beacon, network, address, &why) < 0 && !beacon->complained[place]) {
            error_prefix(&why, "pulses on the network %s to %s", network, address);
            beacon->complain(beacon->context, why.text);
            beacon->complained[place] = true;
        }
        if (++place == BEACON_NETWORKS_MAX)
            break;
    }
}

static void on_timer(evutil_socket_t fd, short what, void *beacon)
{
    (void)fd, (void)what;
    send_round(beacon);
}

struct beacon *beacon_new(struct dialer *dialer, void (*complain)(void *context, const char *text),
                          void *context)
{
    struct beacon *beacon = NEW(struct beacon);
    *beacon = (struct beacon){.dialer = dialer, .complain = complain, .context = context};
    /* A persistent timer keeps its rhythm, and does not make up for pulses that were missed. */
    beacon->timer = event_new(dialer->loop, -1, EV_PERSIST, on_timer, beacon);
    return beacon;
}

void beacon_free(struct beacon *beacon)
{
    if (!beacon)
        return;
    event_free(beacon->timer);
    json_decref(beacon->networks);
    free(beacon);
}

void beacon_set_key(struct beacon *beacon, const struct datagram_key *key)
{
    beacon->key = *key;
    beacon->counter = 0;
}

void beacon_configure(struct beacon *beacon, json_t *networks, int64_t period_ms)
{
    if (!json_equal(networks, beacon->networks))
        memset(beacon->complained, 0, sizeof(beacon->complained));
    json_hold(&beacon->networks, networks);
    event_del(beacon->timer);
    if (json_object_size(networks) > 0) {
        struct timeval period = clock_timeval(period_ms);
        event_add(beacon->timer, &period);
        send_round(beacon);
    }
}
