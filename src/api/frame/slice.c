#include "api/frame/slice.h"

#include "sys/clock.h"

/* The longest that one answer keeps the loop from pulses and other requests. It then goes on in a
 * later turn, and so may see changes that were made meanwhile. */
#define SLICE_MS 10

#define ITEMS_PER_CLOCK_READING 16

bool slice_is_over(struct request *request)
{
    return ++request->slice.items % ITEMS_PER_CLOCK_READING == 0 &&
           clock_mono_ms() - request->slice.began_ms >= SLICE_MS;
}

bool slice_walk_fleet(struct request *request,
                      void (*visit)(void *context, const struct subcloud *), void *context)
{
    const struct index *subclouds = &core_fleet(request->core)->subclouds;
    const char *last = request->slice.last_subcloud;
    for (size_t i = last ? index_after(subclouds, last) : 0; i < subclouds->count; i++) {
        const struct subcloud *subcloud = index_at(subclouds, i);
        visit(context, subcloud);
        if (slice_is_over(request)) {
            xstrset(&request->slice.last_subcloud, subcloud->name);
            return false;
        }
    }
    return true;
}
