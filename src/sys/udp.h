/* UDP sockets and their numeric addresses. Nothing here blocks or asks DNS. */
#ifndef SYS_UDP_H
#define SYS_UDP_H
#include <netinet/in.h>

#include "base/text.h"

union udp_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Read "192.0.2.1:7441" or "[2001:db8::1]:7441". */
int udp_address_read(const char *text, union udp_address *address, struct error *err);

/* Whether a socket bound to `bound` gets what is sent to `address`, should that reach us. */
bool udp_address_covers(const union udp_address *bound, const union udp_address *address);

/* Fails unless the IP address is one of this machine's. */
int udp_address_check_local(const union udp_address *address, struct error *err);

/* A non-blocking socket that shares its port with no other. "[::]" takes both families. */
int udp_listen(const union udp_address *address, int buffer_bytes, struct error *err);

/* Sockets that only send, opened when first needed. {0} is ready for use. */
struct udp_sender {
    struct {
        bool open;
        int fd;
    } families[2];
};

int udp_send(struct udp_sender *sender, const union udp_address *to, const void *data,
             size_t length, struct error *err);
void udp_sender_fini(struct udp_sender *sender);
#endif
