/* Contends for the lease and keeps it (see core/lease.h), on a thread and a connection of its own,
 * so that neither a long commit nor a long start costs a controller the lead. */
#ifndef CONTROLLER_STORAGE_LEADERSHIP_H
#define CONTROLLER_STORAGE_LEADERSHIP_H
#include <event2/event.h>

#include "controller/setup/data_folder.h"
#include "controller/setup/options.h"

/* The loop must look this often. If it stops for long, the lease is left to lapse. */
#define LEADERSHIP_LOOK_MS 100

enum standing {
    STANDING_UNSURE,    /* Nothing is known yet. */
    STANDING_FOLLOWING, /* Another leads, or nobody does. */
    STANDING_LEADING,
    STANDING_LAPSED,   /* We led, and have not been able to renew in time. */
    STANDING_RESIGNED, /* We gave it up, and have not contended since. */
    STANDING_BARRED,   /* We can never lead, such as with the wrong key. */
};

struct leadership_view {
    enum standing standing;
    int64_t epoch;    /* If leading or lapsed. */
    bool took_over;   /* From another controller, which did not give it up. */
    bool leader_late; /* If following. */
    bool troubled;    /* The last try failed, with `trouble`. */
    struct error trouble;
};

/* `addresses` are this controller's, for agents, and NULL-terminated. All is borrowed. */
struct leadership *leadership_new(const struct options *options, const struct data_folder *folder,
                                  const char *const *addresses, struct event_base *loop,
                                  struct error *err);

/* Gives the lease up, so call it once nothing acts under that. Accepts NULL. */
void leadership_free(struct leadership *leadership);

/* Give the lease up, and let the others have it first. Nothing may act under it any more. */
void leadership_resign(struct leadership *leadership);

void leadership_look(struct leadership *leadership, struct leadership_view *view);

/* New references to what was last read, or NULL: all controllers' addresses for agents, and the
 * record of the CA's roots, which is kept fresh only while following. */
json_t *leadership_addresses(struct leadership *leadership);
json_t *leadership_roots(struct leadership *leadership);
#endif
