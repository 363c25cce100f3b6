/* A heap of timers that live inside their owners. Reads no clock. {0} is an empty heap, and a
 * zeroed timer is not set. */
#ifndef BASE_TIMERS_H
#define BASE_TIMERS_H
#include "base/duration.h"

struct timer {
    void (*fire)(void *context, struct timer *timer);
    int64_t at_ms;
    size_t slot; /* Its place in the heap, from 1; 0 when it is not set. */
};

struct timers {
    struct timer_place *heap;
    size_t count;
    size_t capacity;
};

/* Set or move a timer. NEVER cancels it. */
void timers_set(struct timers *timers, struct timer *timer, int64_t at_ms);
void timers_cancel(struct timers *timers, struct timer *timer);

/* When the first timer is due, or NEVER. */
int64_t timers_next_ms(const struct timers *timers);

/* Fire the timers that are due, earliest first, but no more than `limit`. */
void timers_fire(struct timers *timers, int64_t now_ms, size_t limit, void *context);

void timers_fini(struct timers *timers);
#endif
