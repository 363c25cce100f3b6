/* Measures how late the event loop serves a timer. A sample is the worst of a quarter second. */
#ifndef CONTROLLER_LOOP_LAG_H
#define CONTROLLER_LOOP_LAG_H
#include <event2/event.h>

#include "base/histogram.h"

/* Borrows `samples`. */
struct loop_lag *loop_lag_new(struct event_base *loop, struct histogram *samples);
void loop_lag_free(struct loop_lag *lag); /* Accepts NULL. */
#endif
