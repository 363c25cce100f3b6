#include "controller/setup/addresses.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "base/host_form.h"
#include "base/text.h"
#include "sys/net.h"

#define LINK_LOCAL_V4 (169 << 8 | 254)

bool address_is_wildcard(const char *host)
{
    return !*host || text_equal(host, "0.0.0.0") || text_equal(host, "::");
}

void addresses_add(struct addresses *addresses, const char *text)
{
    if (addresses->count < ADDRESSES_MAX && text_find(addresses->items, text) < 0)
        addresses->items[addresses->count++] = xstrdup(text);
}

void addresses_add_host_of(struct addresses *addresses, const char *address)
{
    char *host = NULL;
    uint16_t port = 0;
    struct error err;
    char *name = net_split(address, &host, &port, &err) == 0 ? host_for_tls(host, &err) : NULL;
    if (name && !address_is_wildcard(name))
        addresses_add(addresses, name);
    free(name);
    free(host);
}

static void add_with_port(struct addresses *addresses, const char *host, int family, uint16_t port)
{
    char *text = xasprintf(family == AF_INET6 ? "[%s]:%u" : "%s:%u", host, port);
    addresses_add(addresses, text);
    free(text);
}

static bool is_reachable_from_afar(const struct ifaddrs *interface, int family)
{
    if (!interface->ifa_addr || interface->ifa_addr->sa_family != family ||
        (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
        return false;
    const void *address = interface->ifa_addr;
    if (family == AF_INET6)
        return !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 16 != LINK_LOCAL_V4;
}

static void add_interfaces(struct addresses *addresses, int family, uint16_t port, size_t count_max)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0)
        return;
    socklen_t size = family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    for (struct ifaddrs *each = all; each && addresses->count < count_max; each = each->ifa_next) {
        char host[NI_MAXHOST];
        if (is_reachable_from_afar(each, family) &&
            getnameinfo(each->ifa_addr, size, host, sizeof(host), NULL, 0, NI_NUMERICHOST) == 0)
            add_with_port(addresses, host, family, port);
    }
    freeifaddrs(all);
}

void addresses_add_listening(struct addresses *addresses, int fd, size_t most)
{
    char *bound = net_local_address(fd);
    char *host = NULL;
    uint16_t port = 0;
    struct error err;
    if (net_split(bound, &host, &port, &err) == 0 && address_is_wildcard(host)) {
        size_t count_max = addresses->count + most - 1;
        add_interfaces(addresses, AF_INET, port, count_max);
        if (!text_equal(host, "0.0.0.0"))
            add_interfaces(addresses, AF_INET6, port, count_max);
        add_with_port(addresses, "127.0.0.1", AF_INET, port);
    } else {
        addresses_add(addresses, bound);
    }
    free(host);
    free(bound);
}

void addresses_fini(struct addresses *addresses)
{
    for (size_t i = 0; i < addresses->count; i++)
        free((char *)addresses->items[i]);
    *addresses = (struct addresses){0};
}
