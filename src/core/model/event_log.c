#include "core/model/event_log.h"

const struct fleet_event *event_log_at(const struct event_log *log, size_t position)
{
    return *event_log_slot(log, position);
}

size_t event_log_after(const struct event_log *log, uint64_t seq)
{
    size_t low = 0, high = log->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (event_log_at(log, middle)->seq <= seq)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t event_log_whole_after(const struct event_log *log)
{
    uint64_t oldest = log->count ? event_log_at(log, 0)->seq : log->next_seq;
    return oldest > log->thinned_seq ? oldest - 1 : log->thinned_seq;
}

void event_page_fini(struct event_page *page)
{
    while (page->count > 0)
        fleet_event_free(page->events[--page->count]);
}
