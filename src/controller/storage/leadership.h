/* Contends for the lease and keeps it (see pure/lease.h), on a thread and a connection of its own,
 * so that neither a long commit nor a long start costs a controller the lead. */
#ifndef CONTROLLER_STORAGE_LEADERSHIP_H
#define CONTROLLER_STORAGE_LEADERSHIP_H
#include <event2/event.h>

#include "controller/setup/addresses.h"
#include "controller/setup/data_folder.h"
#include "controller/setup/options.h"

/* The loop must call leadership_poll() this often. If it stops for long, the lease is left to
 * lapse. */
#define LEADERSHIP_POLL_MS 100

enum leadership_state {
    LEADERSHIP_UNKNOWN,   /* Nothing is known yet. */
    LEADERSHIP_FOLLOWING, /* Another leads, or nobody does. */
    LEADERSHIP_LEADING,
    LEADERSHIP_LAPSED,   /* We led, and have not been able to extend the lease in time. */
    LEADERSHIP_RESIGNED, /* We gave it up, and have not contended since. */
    LEADERSHIP_BARRED,   /* We can never lead, as with the wrong key. */
};

struct leadership_view {
    enum leadership_state state;
    int64_t epoch;    /* The lease's, if leading or lapsed. */
    bool took_over;   /* We took the lease from a controller that did not give it up. */
    bool leader_late; /* We follow, and the leader is late in extending its lease. */
    bool failing;     /* The last try to reach the database failed, with `error`. */
    struct error error;
};

/* `addresses` are this controller's, for agents, and NULL-terminated. All is borrowed. */
struct leadership *leadership_new(const struct options *options, const struct data_folder *folder,
                                  const char *const *addresses, struct event_base *loop,
                                  struct error *err);

/* Gives the lease up, so call it only once nothing acts under the lease. Accepts NULL. */
void leadership_free(struct leadership *leadership);

/* Give the lease up, and let the others have it first. Nothing may act under it any more. */
void leadership_resign(struct leadership *leadership);

void leadership_poll(struct leadership *leadership, struct leadership_view *view);

/* Add to `addresses` where agents can find any of the controllers, with the first of `own` first.
 * `leadership` is NULL for a controller that shares its database with no other. */
void leadership_list_addresses(struct leadership *leadership, const struct addresses *own,
                               struct addresses *addresses);

/* A new reference to the record of the CA's roots as it was last read, or NULL. It is kept fresh
 * only while this controller follows. */
json_t *leadership_roots(struct leadership *leadership);
#endif
