/* When most of the fleet falls silent at once, the fault is likelier the controller's own network.
 * One alarm then covers those subclouds, and no host is acted on, for a limited time. */
#ifndef CORE_ISOLATION_H
#define CORE_ISOLATION_H
#include "base/list.h"
#include "base/timers.h"

#define ISOLATION_SUBCLOUDS_MIN 10
#define ISOLATION_MAX_MS (15 * MINUTE_MS)

struct core;
struct subcloud;

/* Times are attentive. */
struct isolation {
    size_t watched;
    struct list recent; /* Subclouds that have only just fallen quiet. */
    size_t recent_count;

    bool active;
    size_t covered, covered_peak;
    int64_t began_ms, ends_ms;
};

/* Take in a subcloud's latest state. Returns when to tell it again, or NEVER. */
int64_t isolation_note(struct core *core, struct subcloud *subcloud, bool watched, bool quiet);
void isolation_leave(struct core *core, struct subcloud *subcloud);

/* Begin or end the guard. Call it when every subcloud has been noted. */
void isolation_assess(struct core *core);

/* Carry on with the guard of an earlier run over this subcloud. */
void isolation_restore(struct core *core, struct subcloud *subcloud);
#endif
