#include "controller/pulses/own_address.h"

#include "sys/udp.h"

enum claim { CLAIM_NONE, CLAIM_INTERFACE, CLAIM_ADVERTISED_IP, CLAIM_ADVERTISED };

/* Trying to bind would not do: with a floating address, ip_nonlocal_bind is often set. */
void whereabouts_look(struct whereabouts *whereabouts)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return;
    whereabouts_fini(whereabouts);
    whereabouts->interfaces = interfaces;
}

void whereabouts_fini(struct whereabouts *whereabouts)
{
    if (whereabouts->interfaces)
        freeifaddrs(whereabouts->interfaces);
    whereabouts->interfaces = NULL;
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

static enum claim claim_to(const struct whereabouts *whereabouts, const char *text)
{
    struct error ignored;
    union udp_address address, own;
    enum claim claim = CLAIM_NONE;
    if (udp_address_read(text, &address, &ignored) < 0)
        return claim;
    for (const struct ifaddrs *each = whereabouts->interfaces; each; each = each->ifa_next) {
        if (has_ip_of(&address, each->ifa_addr))
            claim = CLAIM_INTERFACE;
    }
    for (const char *const *each = whereabouts->advertised->items; *each; each++) {
        if (udp_address_read(*each, &own, &ignored) < 0 || !has_ip_of(&address, &own.any))
            continue;
        if (own.v4.sin_port == address.v4.sin_port)
            return CLAIM_ADVERTISED;
        claim = CLAIM_ADVERTISED_IP;
    }
    return claim;
}

const char *whereabouts_pick(const struct whereabouts *whereabouts, const json_t *list)
{
    const char *picked = NULL;
    enum claim best = CLAIM_NONE;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        enum claim claim = claim_to(whereabouts, text);
        if (claim > best) {
            best = claim;
            picked = text;
        }
    }
    return picked;
}
