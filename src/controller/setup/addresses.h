/* Lists of the names and addresses under which others can reach this controller. */
#ifndef CONTROLLER_SETUP_ADDRESSES_H
#define CONTROLLER_SETUP_ADDRESSES_H
#include <stdbool.h>
#include <stddef.h>

#define ADDRESSES_MAX 64 /* Keeps the API's certificate small on a machine with many addresses. */

/* Distinct texts, in the order added; those beyond ADDRESSES_MAX are left out. {0} is empty. */
struct addresses {
    const char *items[ADDRESSES_MAX + 1]; /* Owned, and NULL-terminated. */
    size_t count;
};

/* Whether a listener on this host takes every address of the machine. */
bool address_is_wildcard(const char *host);

void addresses_add(struct addresses *addresses, const char *text);

/* Add the host of a HOST:PORT, unless it is a wildcard. */
void addresses_add_host_of(struct addresses *addresses, const char *address);

/* Add up to `most` HOST:PORT at which the socket listens: for a wildcard the machine's own, with
 * one of loopback last. */
void addresses_add_listening(struct addresses *addresses, int fd, size_t most);

void addresses_fini(struct addresses *addresses);
#endif
