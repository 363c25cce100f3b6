#include "sys/udp.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sys/net.h"

#define SOCKET_FLAGS (SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

static bool is_v6(const union udp_address *address)
{
    return address->any.sa_family == AF_INET6;
}

static socklen_t length_of(const union udp_address *address)
{
    return is_v6(address) ? sizeof(address->v6) : sizeof(address->v4);
}

int udp_address_read(const char *text, union udp_address *address, struct error *err)
{
    char *host = NULL;
    uint16_t port = 0;
    if (net_split(text, &host, &port, err) < 0)
        return -1;
    memset(address, 0, sizeof(*address));
    address->any.sa_family = text[0] == '[' ? AF_INET6 : AF_INET;
    address->v4.sin_port = htons(port); /* Both families keep it in the same place. */
    void *ip = is_v6(address) ? (void *)&address->v6.sin6_addr : (void *)&address->v4.sin_addr;
    bool numeric = inet_pton(address->any.sa_family, host, ip) == 1;
    free(host);
    return numeric ? 0 : error_invalid(err, "\"%.100s\" is not an IP address and port", text);
}

bool udp_address_covers(const union udp_address *bound, const union udp_address *address)
{
    if (bound->v4.sin_port != address->v4.sin_port)
        return false;
    if (is_v6(bound))
        return IN6_IS_ADDR_UNSPECIFIED(&bound->v6.sin6_addr) ||
               (is_v6(address) && IN6_ARE_ADDR_EQUAL(&bound->v6.sin6_addr, &address->v6.sin6_addr));
    return !is_v6(address) && (bound->v4.sin_addr.s_addr == htonl(INADDR_ANY) ||
                               bound->v4.sin_addr.s_addr == address->v4.sin_addr.s_addr);
}

int udp_listen(const union udp_address *address, int buffer_bytes, struct error *err)
{
    const int off = 0;
    int fd = socket(address->any.sa_family, SOCKET_FLAGS, 0);
    if (fd < 0)
        return error_from_errno(err, errno, "cannot make a socket");
    if (is_v6(address))
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
    /* Only root may pass net.core.rmem_max; anyone else gets as much as that allows. */
    if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &buffer_bytes, sizeof(buffer_bytes)) < 0)
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof(buffer_bytes));
    if (bind(fd, &address->any, length_of(address)) == 0)
        return fd;

    if (errno == EADDRNOTAVAIL)
        error_as(err, ERROR_NOT_FOUND, "this machine does not have that address");
    else
        error_from_errno(err, errno, "cannot bind");
    close(fd);
    return -1;
}

int udp_address_check_local(const union udp_address *address, struct error *err)
{
    union udp_address any_port = *address;
    any_port.v4.sin_port = 0;
    int fd = udp_listen(&any_port, 0, err);
    if (fd < 0)
        return -1;
    close(fd);
    return 0;
}

int udp_send(struct udp_sender *sender, const union udp_address *to, const void *data,
             size_t length, struct error *err)
{
    size_t family = is_v6(to);
    if (!sender->families[family].open) {
        const int least =
            0; /* Nothing reads this socket, so stray datagrams should take no memory. */
        int fd = socket(to->any.sa_family, SOCKET_FLAGS, 0);
        if (fd < 0)
            return error_from_errno(err, errno, "cannot make a socket");
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &least, sizeof(least));
        sender->families[family].fd = fd;
        sender->families[family].open = true;
    }
    if (sendto(sender->families[family].fd, data, length, 0, &to->any, length_of(to)) < 0)
        return error_from_errno(err, errno, "cannot send");
    return 0;
}

void udp_sender_fini(struct udp_sender *sender)
{
    for (size_t i = 0; i < ARRAY_LEN(sender->families); i++) {
        if (sender->families[i].open)
            close(sender->families[i].fd);
    }
}
