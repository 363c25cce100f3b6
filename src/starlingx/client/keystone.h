/* Logins to the subclouds' Keystones. A subcloud has one token and at most one login under way,
 * which outlives whoever asked for it: a rejection always reaches the core, and the core says
 * whether a password may be tried at all. */
#ifndef STARLINGX_CLIENT_KEYSTONE_H
#define STARLINGX_CLIENT_KEYSTONE_H
#include <event2/event.h>
#include <openssl/types.h>

#include "core/core.h"
#include "starlingx/client/catalog.h"

/* What a login gives. It is valid until the event loop next runs. */
struct keystone_grant {
    char *token;
    uint64_t serial; /* Tells this token from all others. */
    struct service_catalog catalog;
    X509_STORE *trusted; /* NULL for the system's CAs. */
};

/* To stop waiting, list_remove() the link. */
struct grant_waiter {
    struct list link;
    /* Exactly one of `grant` and `err` is not NULL. */
    void (*ready)(struct grant_waiter *waiter, const struct keystone_grant *grant,
                  const struct error *err);
};

struct keystone *keystone_new(struct event_base *loop, struct core *core, struct error *err);
void keystone_free(struct keystone *keystone); /* Nobody may be waiting. Accepts NULL. */

/* Call `ready` once, perhaps before returning. The token with `rejected_serial`, which a
 * service has refused, is replaced; 0 names none. A rejected password gives ERROR_DENIED. */
void keystone_get_grant(struct keystone *keystone, const char *subcloud, uint64_t rejected_serial,
                        struct grant_waiter *waiter);
#endif
