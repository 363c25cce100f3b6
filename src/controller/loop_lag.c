#include "controller/loop_lag.h"

#include <stdlib.h>

#include "sys/clock.h"

#define PERIOD_MS 10 /* A stall is understated by up to this much. */
#define SAMPLE_MS 250

struct loop_lag {
    struct event *timer;
    int64_t due_ms, sample_due_ms, worst_ms;
    struct histogram *samples;
};

static void arm(struct loop_lag *lag)
{
    struct timeval period = clock_timeval(PERIOD_MS);
    lag->due_ms = clock_mono_ms() + PERIOD_MS;
    evtimer_add(lag->timer, &period);
}

static void sample(evutil_socket_t fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct loop_lag *lag = argument;
    int64_t now_ms = clock_mono_ms();
    lag->worst_ms = max_ms(lag->worst_ms, now_ms - lag->due_ms);
    if (now_ms >= lag->sample_due_ms) {
        histogram_add(lag->samples, lag->worst_ms);
        lag->worst_ms = 0;
        lag->sample_due_ms = now_ms + SAMPLE_MS;
    }
    arm(lag);
}

struct loop_lag *loop_lag_new(struct event_base *loop, struct histogram *samples)
{
    struct loop_lag *lag = NEW(struct loop_lag);
    lag->timer = evtimer_new(loop, sample, lag);
    lag->samples = samples;
    arm(lag);
    return lag;
}

void loop_lag_free(struct loop_lag *lag)
{
    if (!lag)
        return;
    event_free(lag->timer);
    free(lag);
}
