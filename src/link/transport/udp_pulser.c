#include "link/transport/udp_pulser.h"

#include <stdlib.h>
#include <string.h>

#include "sys/clock.h"

struct udp_pulser {
    struct dialer *dialer;
    void (*complain)(void *context, const char *text);
    void *context;

    struct event *timer;
    json_t *networks;
    bool complained[UDP_PULSER_NETWORKS_MAX];
    struct datagram_key key;
    uint64_t counter;
};

static int send_pulse(struct udp_pulser *pulser, const char *network, const char *address,
                      struct error *err)
{
    struct dialer *dialer = pulser->dialer;
    union udp_address to;
    if (udp_address_read(address, &to, err) < 0)
        return -1;
    if (!dialer->mac)
        dialer->mac = datagram_mac_new(err);
    if (!dialer->mac)
        return -1;
    unsigned char data[DATAGRAM_BYTES_MAX];
    size_t length = datagram_write(data, network, pulser->counter, &pulser->key, dialer->mac);
    if (length == 0)
        return error_set(err, "cannot sign a pulse");
    return udp_send(&dialer->udp, &to, data, length, err);
}

static void send_round(struct udp_pulser *pulser)
{
    size_t place = 0;
    const char *network;
    json_t *value;
    pulser->counter++;
    json_object_foreach(pulser->networks, network, value) {
        struct error why;
        const char *address = json_is_string(value) ? json_string_value(value) : "";
        if (send_pulse(pulser, network, address, &why) < 0 && !pulser->complained[place]) {
            error_prefix(&why, "pulses on the network %s to %s", network, address);
            pulser->complain(pulser->context, why.text);
            pulser->complained[place] = true;
        }
        if (++place == UDP_PULSER_NETWORKS_MAX)
            break;
    }
}

static void on_timer(evutil_socket_t fd, short what, void *pulser)
{
    (void)fd, (void)what;
    send_round(pulser);
}

struct udp_pulser *udp_pulser_new(struct dialer *dialer,
                                  void (*complain)(void *context, const char *text), void *context)
{
    struct udp_pulser *pulser = NEW(struct udp_pulser);
    *pulser = (struct udp_pulser){.dialer = dialer, .complain = complain, .context = context};
    /* A persistent timer keeps its rhythm, and does not make up for pulses that were missed. */
    pulser->timer = event_new(dialer->loop, -1, EV_PERSIST, on_timer, pulser);
    return pulser;
}

void udp_pulser_free(struct udp_pulser *pulser)
{
    if (!pulser)
        return;
    event_free(pulser->timer);
    json_decref(pulser->networks);
    free(pulser);
}

void udp_pulser_set_key(struct udp_pulser *pulser, const struct datagram_key *key)
{
    pulser->key = *key;
    pulser->counter = 0;
}

void udp_pulser_configure(struct udp_pulser *pulser, json_t *networks, int64_t period_ms)
{
    if (!json_equal(networks, pulser->networks))
        memset(pulser->complained, 0, sizeof(pulser->complained));
    json_set_ref(&pulser->networks, networks);
    event_del(pulser->timer);
    if (json_object_size(networks) > 0) {
        struct timeval period = clock_timeval(period_ms);
        event_add(pulser->timer, &period);
        send_round(pulser);
    }
}
