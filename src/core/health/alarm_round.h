/* Raising and clearing alarms. The alarms of a subcloud, and those of the controller itself, are
 * computed as a whole from present state; a raise or a clear is the difference from the last time,
 * so none can be lost. */
#ifndef CORE_HEALTH_ALARM_ROUND_H
#define CORE_HEALTH_ALARM_ROUND_H
#include "core/model/fleet.h"

/* One evaluation: alarm_want() each alarm that should be active, then alarms_settle(). */
struct alarm_round {
    struct core *core;
    struct index *alarms;            /* The owner's active alarms. */
    const struct subcloud *subcloud; /* The owner; NULL for the controller. */
    bool changed;
};

/* Raise the alarm, or keep it active. Of several calls for one alarm in a round, the first
 * counts. */
void alarm_want(struct alarm_round *round, enum alarm_code code, enum severity severity,
                const char *entity, const char *format, ...) PRINTF_LIKE(5, 6);

/* End the round: clear the alarms that were not wanted. Returns whether the stored form has
 * changed. */
bool alarms_settle(struct alarm_round *round);

/* Clear all of these alarms, because their owner is going. */
void alarms_drop(struct core *core, struct index *alarms);

/* The alarms as a new array for their owner's record, and back. Loading them records no event. */
json_t *alarms_save(const struct index *alarms);
void alarms_load(struct core *core, struct index *alarms, const struct subcloud *subcloud,
                 json_t *saved);
#endif
