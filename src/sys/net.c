#include "sys/net.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "sys/file.h"

#define SOCKET_FLAGS (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

union endpoint {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

int net_split(const char *address, char **host, uint16_t *port, struct error *err)
{
    bool bracketed = address[0] == '[';
    const char *start = address + bracketed;
    size_t length = strcspn(start, bracketed ? "[] " : "[] :/");
    const char *separator = bracketed ? "]:" : ":";
    int64_t number;
    if (!text_starts_with(start + length, separator) ||
        text_to_count(start + length + strlen(separator), 0, UINT16_MAX, &number, err) < 0) {
        error_invalid(err,
                      "bad address \"%s\": write HOST:PORT, such as 192.0.2.1:7441 or "
                      "[2001:db8::1]:7441, with a port up to 65535",
                      address);
        return -1;
    }
    *host = xstrndup(start, length);
    *port = (uint16_t)number;
    return 0;
}

bool net_is_ip_address(const char *host)
{
    return strchr(host, ':') || inet_pton(AF_INET, host, &(struct in_addr){0}) == 1;
}

/* RFC 6761 gives these to the loopback. curl and browsers know that, but glibc does not. */
static bool is_under_localhost(const char *host)
{
    return fnmatch("?(*.)localhost?(.)", host, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static struct addrinfo *look_up(const char *host, uint16_t port, struct error *err)
{
    char service[8];
    snprintf(service, sizeof(service), "%u", port);
    /* Otherwise an address with a zone that is unknown would be looked up as a name. */
    int flags = AI_NUMERICSERV | (net_is_ip_address(host) ? AI_NUMERICHOST : 0);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags};
    struct addrinfo *found;
    errno = 0;
    int rc = getaddrinfo(host, service, &hints, &found);
    if (rc != 0 && is_under_localhost(host))
        rc = getaddrinfo("localhost", service, &hints, &found);
    if (rc == 0)
        return found;
    /* With no descriptor to ask through, glibc may say that the name is unknown. */
    error_from_errno(err, errno, "cannot resolve \"%s\"", host);
    if (!error_is_shortage(err))
        error_as(err, ERROR_UNAVAILABLE, "cannot resolve \"%s\": %s", host, gai_strerror(rc));
    return NULL;
}

struct addrinfo *net_resolve(const char *address, struct error *err)
{
    char *host = NULL;
    uint16_t port = 0;
    if (net_split(address, &host, &port, err) < 0)
        return NULL;
    struct addrinfo *found = look_up(host, port, err);
    free(host);
    return found;
}

static bool kernel_has_ipv6(void)
{
    int fd = socket(AF_INET6, SOCKET_FLAGS, 0);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* Returns -1 with errno set. */
static int listen_at(const struct addrinfo *at)
{
    const int on = 1, off = 0;
    int fd = socket(at->ai_family, SOCKET_FLAGS, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        (at->ai_family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)) < 0) ||
        bind(fd, at->ai_addr, at->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return fd < 0 ? -1 : fd_close_after(fd, -1);
    return fd;
}

int net_listen(const char *address, struct error *err)
{
    char *host = NULL;
    uint16_t port = 0;
    if (net_split(address, &host, &port, err) < 0)
        return -1;
    if (address[0] == ':')
        xstrset(&host, kernel_has_ipv6() ? "::" : "0.0.0.0");
    struct addrinfo *found = look_up(host, port, err);
    free(host);
    if (!found)
        return error_prefix(err, "cannot listen on %s", address);

    int fd = listen_at(found);
    if (fd < 0)
        error_from_errno(err, errno, "cannot listen on %s", address);
    freeaddrinfo(found);
    return fd;
}

int net_connect(const struct addrinfo *to, struct error *err)
{
    int fd = socket(to->ai_family, SOCKET_FLAGS, 0);
    if (fd >= 0 && (connect(fd, to->ai_addr, to->ai_addrlen) == 0 || errno == EINPROGRESS))
        return fd;
    error_from_errno(err, errno, "cannot connect");
    return fd < 0 ? -1 : fd_close_after(fd, -1);
}

/* A socket of both families shows IPv4 as ::ffff:192.0.2.1; this gives 192.0.2.1. */
static struct phrase host_text(const union endpoint *end)
{
    struct phrase host = {"unknown"};
    const struct in6_addr *v6 = &end->v6.sin6_addr;
    if (end->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &end->v4.sin_addr, host.text, sizeof(host.text));
    else if (end->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(v6))
        inet_ntop(AF_INET, &v6->s6_addr[12], host.text, sizeof(host.text));
    else if (end->any.sa_family == AF_INET6)
        inet_ntop(AF_INET6, v6, host.text, sizeof(host.text));
    return host;
}

static union endpoint local_end(int fd)
{
    union endpoint end = {.v6 = {0}};
    getsockname(fd, &end.any, &(socklen_t){sizeof(end)});
    return end;
}

char *net_local_address(int fd)
{
    union endpoint end = local_end(fd);
    struct phrase host = host_text(&end);
    unsigned port = ntohs(end.any.sa_family == AF_INET ? end.v4.sin_port : end.v6.sin6_port);
    return xasprintf(strchr(host.text, ':') ? "[%s]:%u" : "%s:%u", host.text, port);
}

char *net_peer_host(int fd)
{
    union endpoint end = {.v6 = {0}};
    getpeername(fd, &end.any, &(socklen_t){sizeof(end)});
    return xasprintf("%s", host_text(&end).text);
}

bool net_is_loopback(int fd)
{
    union endpoint end = local_end(fd);
    struct phrase host = host_text(&end);
    return text_starts_with(host.text, "127.") || text_equal(host.text, "::1");
}
