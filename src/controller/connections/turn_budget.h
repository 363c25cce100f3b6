/* The time that each turn of the event loop may spend on connections that are not yet admitted.
 * Handshakes are dear, and a whole fleet may reconnect at once: the bound leaves the rest of the
 * loop's time for heartbeats and the API. */
#ifndef CONTROLLER_CONNECTIONS_TURN_BUDGET_H
#define CONTROLLER_CONNECTIONS_TURN_BUDGET_H
#include <event2/event.h>
#include <stdbool.h>

struct turn_budget *turn_budget_new(struct event_base *loop);
void turn_budget_free(struct turn_budget *budget);

/* Whether this turn has any time left. */
bool turn_budget_has_time(const struct turn_budget *budget);
void turn_budget_charge(struct turn_budget *budget, int64_t spent_ms);

/* Whether the turn before this one used up its time. */
bool turn_budget_was_exhausted(const struct turn_budget *budget);
#endif
