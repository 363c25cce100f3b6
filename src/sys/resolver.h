/* Looks up names for the event loop, through getaddrinfo(), so that they resolve as they do for
 * every other program on the machine. That call cannot be abandoned, so each runs on a thread that
 * nothing ever waits for. Look-ups of one address share a thread. docs/internals/hand-made-parts.md
 * compares this with c-ares and evdns. */
#ifndef SYS_RESOLVER_H
#define SYS_RESOLVER_H
#include <event2/event.h>

#include "base/list.h"
#include "base/text.h"

/* A look-up that hangs keeps its thread until the C library gives up. Beyond this many threads,
 * look-ups wait, and the newest starts first. */
#define RESOLVER_THREADS_MAX 128
/* A name's addresses share one timeout, so those beyond this many of each family are not tried. */
#define RESOLVED_PER_FAMILY_MAX 4

/* IP addresses as text, IPv6 in brackets, in the order to try them. */
struct resolved {
    struct phrase hosts[2 * RESOLVED_PER_FAMILY_MAX];
    size_t count;
};

/* A look-up lives inside the caller's own struct. Zero all but `done`, which gets either `resolved`
 * or `err`. */
struct lookup {
    void (*done)(struct lookup *lookup, const struct resolved *resolved, const struct error *err);
    struct dns_query *query;
    struct list link;
};

struct resolver *resolver_new(struct event_base *loop, struct error *err);

/* Every look-up must have ended or been cancelled. Accepts NULL. */
void resolver_free(struct resolver *resolver);

/* `address` is HOST:PORT. `done` is called once, later. The caller bounds how many it has out. */
void lookup_start(struct resolver *resolver, struct lookup *lookup, const char *address);

/* `done` will not be called. Harmless if the look-up is not under way. */
void lookup_cancel(struct lookup *lookup);
#endif
