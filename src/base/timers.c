#include "base/timers.h"

#include <stdlib.h>

/* The time is repeated here, so that ordering a large heap does not visit each timer's owner. */
struct timer_place {
    int64_t at_ms;
    struct timer *timer;
};

static void put(struct timers *timers, struct timer_place place, size_t slot)
{
    timers->heap[slot] = place;
    place.timer->slot = slot;
}

/* Put `timer` where it belongs, starting from the vacant `slot`. */
static void settle(struct timers *timers, struct timer *timer, size_t slot)
{
    const struct timer_place *heap = timers->heap;
    for (; slot > 1 && timer->at_ms < heap[slot / 2].at_ms; slot /= 2)
        put(timers, heap[slot / 2], slot);
    for (size_t child = slot * 2; child <= timers->count; slot = child, child *= 2) {
        if (child < timers->count && heap[child + 1].at_ms < heap[child].at_ms)
            child++;
        if (heap[child].at_ms >= timer->at_ms)
            break;
        put(timers, heap[child], slot);
    }
    put(timers, (struct timer_place){timer->at_ms, timer}, slot);
}

void timers_set(struct timers *timers, struct timer *timer, int64_t at_ms)
{
    if (at_ms == NEVER) {
        timers_cancel(timers, timer);
        return;
    }
    if (!timer->slot && timers->count + 2 > timers->capacity) {
        timers->capacity = timers->capacity * 2 + 16;
        timers->heap = xreallocarray(timers->heap, timers->capacity, sizeof(*timers->heap));
    }
    timer->at_ms = at_ms;
    settle(timers, timer, timer->slot ? timer->slot : ++timers->count);
}

void timers_cancel(struct timers *timers, struct timer *timer)
{
    if (!timer->slot)
        return;
    struct timer *last = timers->heap[timers->count--].timer;
    if (last != timer)
        settle(timers, last, timer->slot);
    timer->slot = 0;
}

int64_t timers_next_ms(const struct timers *timers)
{
    return timers->count > 0 ? timers->heap[1].at_ms : NEVER;
}

void timers_fire(struct timers *timers, int64_t now_ms, size_t limit, void *context)
{
    for (; limit > 0 && timers->count > 0 && timers->heap[1].at_ms <= now_ms; limit--) {
        struct timer *timer = timers->heap[1].timer;
        timers_cancel(timers, timer);
        timer->fire(context, timer);
    }
}

void timers_fini(struct timers *timers)
{
    free(timers->heap);
    *timers = (struct timers){0};
}
