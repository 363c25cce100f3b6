#include "api/frame/slice.h"

#include "api/frame/reply_budget.h"
#include "sys/clock.h"

/* A turn gives this long to requests as they arrive, as long again to those that wait for a short
 * slice, and one long slice. A first slice is short, so a quick request never waits for long. */
#define SHORT_SLICES_MS 10
#define SHORT_SLICE_MS 2
#define LONG_SLICE_MS 10

/* So many long answers take turns, and the rest wait in order. If all took turns, each would keep
 * its memory and its connection until the last had ended. */
#define LONG_ANSWERS_AT_ONCE 4

/* How often to look for stalled clients, while only their replies keep others waiting. */
#define RECLAIM_PERIOD_MS 100

bool slice_is_over(const struct request *request)
{
    return clock_mono_ms() - request->slice.began_ms >=
           (request->slice.is_long ? LONG_SLICE_MS : SHORT_SLICE_MS);
}

bool slices_are_spent(const struct api *api)
{
    return api->spent_ms >= SHORT_SLICES_MS;
}

static void run_after(struct api *api, int64_t delay_ms)
{
    struct timeval delay = clock_timeval(delay_ms);
    evtimer_add(api->slice_due, &delay);
}

void slice_begin(struct request *request)
{
    request->slice.began_ms = clock_mono_ms();
}

void slice_end(struct request *request)
{
    request->api->spent_ms += clock_mono_ms() - request->slice.began_ms;
    if (slices_are_spent(request->api))
        run_after(request->api, 0); /* Which starts the count again. */
}

/* A change does not wait for lists, nor for the clients that do not read them. */
static enum slice_queue short_queue_of(const struct request *request)
{
    const struct route *route = request->route;
    return route->is_urgent || route->plan ? QUEUE_URGENT : QUEUE_SHORT;
}

static bool may_go_on(const struct request *request, enum slice_queue queue)
{
    return queue == QUEUE_URGENT || reply_budget_allows(request);
}

bool slice_is_free(const struct request *request)
{
    enum slice_queue queue = short_queue_of(request);
    return !slices_are_spent(request->api) && list_is_empty(&request->api->queues[queue]) &&
           may_go_on(request, queue);
}

void slice_await(struct request *request)
{
    request->slice.is_long = false;
    list_append(&request->api->queues[short_queue_of(request)], &request->slice.link);
    run_after(request->api, 0);
}

void slice_await_long(struct request *request)
{
    struct list *queue = &request->api->queues[QUEUE_LONG];
    struct list *place = request->slice.is_long ? queue->next : queue;
    for (size_t ahead = 1; ahead < LONG_ANSWERS_AT_ONCE && place != queue; ahead++)
        place = place->next;
    request->slice.is_long = true;
    list_append(place, &request->slice.link);
    run_after(request->api, 0);
}

void slice_leave(struct request *request)
{
    list_remove(&request->slice.link);
    if (reply_budget_release(request))
        run_after(request->api, 0);
}

/* Returns whether the queue had a request that could go on. */
static bool run_first(struct api *api, enum slice_queue queue, void (*run)(struct request *request))
{
    LIST_EACH(link, &api->queues[queue]) {
        struct request *request = CONTAINER_OF(link, struct request, slice.link);
        if (may_go_on(request, queue)) {
            list_remove(link);
            run(request);
            return true;
        }
    }
    return false;
}

static bool any_waits(const struct api *api)
{
    for (size_t queue = 0; queue < QUEUE_COUNT; queue++) {
        if (!list_is_empty(&api->queues[queue]))
            return true;
    }
    return false;
}

void slices_run(struct api *api, void (*run)(struct request *request))
{
    bool any_ran = false;
    api->spent_ms = 0;
    while (!slices_are_spent(api) && run_first(api, QUEUE_URGENT, run))
        any_ran = true;
    any_ran |= run_first(api, QUEUE_SHORT, run); /* Even behind a flood of urgent ones. */
    while (!slices_are_spent(api) && run_first(api, QUEUE_SHORT, run))
        any_ran = true;
    any_ran |= run_first(api, QUEUE_LONG, run);
    api->spent_ms = 0;

    if (any_waits(api)) {
        reply_budget_reclaim(api);
        run_after(api, any_ran ? 0 : RECLAIM_PERIOD_MS);
    }
}
