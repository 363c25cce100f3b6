/* Raising and clearing alarms, under rule 3. The alarms of a subcloud, and those of the
 * controller itself, are computed as a whole from present state; a raise or a clear is the
 * difference from the last time. */
#ifndef CORE_HEALTH_ALARM_ROUND_H
#define CORE_HEALTH_ALARM_ROUND_H
#include "core/model/fleet.h"

/* One evaluation: alarm_want() each alarm that should be active, then alarms_settle(). */
struct alarm_round {
    struct core *core;
    struct index *alarms;
    const struct subcloud *subcloud;
    bool changed;
};
void alarm_want(struct alarm_round *round, enum alarm_code code, enum severity severity,
                const char *entity, const char *format, ...) PRINTF_LIKE(5, 6);

/* Clear the others. Returns whether the stored form has changed. */
bool alarms_settle(struct alarm_round *round);

/* Clear them all, as their owner goes. */
void alarms_drop(struct core *core, struct index *alarms);

json_t *alarms_save(const struct index *alarms);
void alarms_load(struct core *core, struct index *alarms, const struct subcloud *subcloud,
                 json_t *saved);
#endif
