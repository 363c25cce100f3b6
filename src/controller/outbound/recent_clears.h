/* The alarms that have cleared within an alert's lifetime. They are stored, so that the next leader
 * can send again the clears that a receiver may have missed. */
#ifndef CONTROLLER_OUTBOUND_RECENT_CLEARS_H
#define CONTROLLER_OUTBOUND_RECENT_CLEARS_H
#include "core/core.h"

struct recent_clears {
    struct core *core;
    json_t *clears; /* [{alarm, wall_ms}], the oldest first. */
    struct unsaved unsaved;
};

/* Start with the clears that the core has loaded. */
void recent_clears_init(struct recent_clears *recent, struct core *core);
void recent_clears_fini(struct recent_clears *recent); /* The core may have been freed. */

/* `alarm` is as from alarm_json(). */
void recent_clears_add(struct recent_clears *recent, json_t *alarm, int64_t wall_ms);
#endif
