#include "controller/pulses/own_address.h"

#include "sys/udp.h"

/* How surely an address is ours, the weakest first. */
enum address_match { MATCH_NONE, MATCH_INTERFACE, MATCH_ADVERTISED_IP, MATCH_ADVERTISED };

/* Trying to bind would not do: with a floating address, ip_nonlocal_bind is often set. */
void own_address_scan(struct own_address *own_address)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return;
    own_address_fini(own_address);
    own_address->interfaces = interfaces;
}

void own_address_fini(struct own_address *own_address)
{
    if (own_address->interfaces)
        freeifaddrs(own_address->interfaces);
    own_address->interfaces = NULL;
}

static bool has_ip_of(const union udp_address *address, const struct sockaddr *other)
{
    const void *raw = other;
    if (!other || other->sa_family != address->any.sa_family)
        return false;
    if (other->sa_family == AF_INET6)
        return IN6_ARE_ADDR_EQUAL(&address->v6.sin6_addr,
                                  &((const struct sockaddr_in6 *)raw)->sin6_addr);
    return address->v4.sin_addr.s_addr == ((const struct sockaddr_in *)raw)->sin_addr.s_addr;
}

static enum address_match match_of(const struct own_address *own_address, const char *text)
{
    struct error ignored;
    union udp_address address, advertised;
    enum address_match match = MATCH_NONE;
    if (udp_address_read(text, &address, &ignored) < 0)
        return match;
    for (const struct ifaddrs *each = own_address->interfaces; each; each = each->ifa_next) {
        if (has_ip_of(&address, each->ifa_addr))
            match = MATCH_INTERFACE;
    }
    for (const char *const *each = own_address->advertised->items; *each; each++) {
        if (udp_address_read(*each, &advertised, &ignored) < 0 ||
            !has_ip_of(&address, &advertised.any))
            continue;
        if (advertised.v4.sin_port == address.v4.sin_port)
            return MATCH_ADVERTISED;
        match = MATCH_ADVERTISED_IP;
    }
    return match;
}

const char *own_address_pick(const struct own_address *own_address, const json_t *list)
{
    const char *picked = NULL;
    enum address_match best = MATCH_NONE;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        enum address_match match = match_of(own_address, text);
        if (match > best) {
            best = match;
            picked = text;
        }
    }
    return picked;
}
