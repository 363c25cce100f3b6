/* Hands alarms to every configured receiver. Each goes at its own pace. */
#ifndef CONTROLLER_OUTBOUND_ALARM_DELIVERY_H
#define CONTROLLER_OUTBOUND_ALARM_DELIVERY_H
#include <event2/event.h>

#include "api/resources/stats.h"
#include "controller/setup/options.h"
#include "core/core.h"

/* Asks the core for ACTION_ALARM if there is a receiver. Borrows its arguments. */
struct deliveries *deliveries_new(const struct options *options, struct event_base *loop,
                                  struct core *core, struct controller_stats *stats,
                                  struct error *err);

void deliveries_act(struct deliveries *deliveries, const struct action *action);

/* Shut-down: deliveries_stop(), then run the loop until deliveries_are_stopped(), which is when the
 * receivers that work have taken what is queued, or after a short wait. These accept NULL. */
void deliveries_stop(struct deliveries *deliveries);
bool deliveries_are_stopped(const struct deliveries *deliveries);
void deliveries_free(struct deliveries *deliveries);

/* Repeat only the alarms about the controller itself: another may have cleared the rest. */
void deliveries_keep_to_own(struct deliveries *deliveries, const struct core *core);
#endif
