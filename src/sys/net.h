/* TCP addresses, written HOST:PORT with an IPv6 host in brackets, and listening sockets. */
#ifndef SYS_NET_H
#define SYS_NET_H
#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* The caller frees *host, which has no brackets and is empty for ":7441". */
int net_split(const char *address, char **host, uint16_t *port, struct error *err);

/* Whether `host`, with no brackets, is an IPv4 or IPv6 address and not a name. */
bool net_is_ip_address(const char *host);

/* Look the address up, which may block on DNS. Free the answer with freeaddrinfo(). */
struct addrinfo *net_resolve(const char *address, struct error *err);

/* Return a non-blocking listening socket. With no host it takes every address of both families;
 * with port 0 the kernel picks one. */
int net_listen(const char *address, struct error *err);

/* Return a non-blocking socket that is connecting. */
int net_connect(const struct addrinfo *to, struct error *err);

/* The socket's own HOST:PORT, and its peer's IP address alone. Both are to be freed. */
NEVER_NULL char *net_local_address(int fd);
NEVER_NULL char *net_peer_host(int fd);

/* Whether only this machine can reach the socket. */
bool net_is_loopback(int fd);
#endif
