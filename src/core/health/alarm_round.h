/* Raising and clearing alarms. Each has an owner: a host, a finding, a subcloud or the controller
 * itself. An owner's alarms are computed as a whole from present state; a raise or a clear is the
 * difference from the last time, so none can be lost. */
#ifndef CORE_HEALTH_ALARM_ROUND_H
#define CORE_HEALTH_ALARM_ROUND_H
#include "core/model/fleet.h"

/* One evaluation: alarm_want() each alarm that should be active, then alarms_settle(). */
struct alarm_round {
    struct core *core;
    struct index *alarms;      /* The owner's active alarms. */
    struct subcloud *subcloud; /* The owner, or the one that it is in; NULL for the controller. */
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

/* The suppression of this name has come or gone. One alarm follows at once; for a whole type,
 * alarms_follow_next() must be called until core.health.dirty_suppressions is 0. */
void alarms_follow_suppression(struct core *core, const char *name);
void alarms_follow_next(struct core *core);

/* The alarms as a new array for their owner's record, and back. Loading them records no event. */
json_t *alarms_save(const struct index *alarms);
void alarms_load(struct core *core, struct index *alarms, struct subcloud *subcloud, json_t *saved);
void alarm_load(struct core *core, struct index *alarms, struct subcloud *subcloud, json_t *saved);
#endif
