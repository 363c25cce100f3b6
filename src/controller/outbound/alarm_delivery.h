/* Hands alarms to every configured receiver. Each receiver goes at its own pace. */
#ifndef CONTROLLER_OUTBOUND_ALARM_DELIVERY_H
#define CONTROLLER_OUTBOUND_ALARM_DELIVERY_H
#include <event2/event.h>

#include "api/resources/stats.h"
#include "controller/setup/options.h"
#include "core/core.h"

/* Asks the core for ACTION_ALARM if there is a receiver. Borrows its arguments. */
struct alarm_delivery *alarm_delivery_new(const struct options *options, struct event_base *loop,
                                          struct core *core, struct controller_stats *stats,
                                          struct error *err);

void alarm_delivery_act(struct alarm_delivery *delivery, const struct action *action);

/* Shut-down: alarm_delivery_stop(), then run the loop until alarm_delivery_is_stopped(), which is
 * when the receivers that work have taken what is queued, or after a short wait. These accept NULL.
 */
void alarm_delivery_stop(struct alarm_delivery *delivery);
bool alarm_delivery_is_stopped(const struct alarm_delivery *delivery);
void alarm_delivery_free(struct alarm_delivery *delivery);

/* For when the lease has lapsed: repeat only the alarms about the controller itself, since another
 * leader may have cleared the rest. */
void alarm_delivery_repeat_only_own(struct alarm_delivery *delivery, const struct core *core);
#endif
