/* The event log, as its readers see it; event_recorder.h writes it.
 *
 * The latest events are in memory, and in the store. When an event that tells what a user did
 * leaves memory, its record stays in the store. Those records are the archive, which an adapter
 * reads. */
#ifndef CORE_MODEL_EVENT_LOG_H
#define CORE_MODEL_EVENT_LOG_H
#include "base/duration.h"
#include "base/index.h"
#include "core/record/event.h"

/* The events in memory. Each further one displaces an old one, which is archived if it tells what a
 * user did and else deleted. */
#define EVENTS_MAX 50000

#define EVENT_AGE_MAX_MS (30 * DAY_MS)       /* Then an event leaves memory in the same way. */
#define USER_EVENT_AGE_MAX_MS (400 * DAY_MS) /* Then it leaves the archive too. */

/* Bounds the memory that one list or stream takes for archived events. A reader that needs more
 * reads the next page from the store. */
#define EVENT_PAGE_MAX 1000

struct event_log {
    struct fleet_event **ring; /* EVENTS_MAX slots. */
    size_t first, count;
    uint64_t next_seq;
    uint64_t loaded_seq;   /* The latest that the store had at the start, or 0. */
    uint64_t archived_seq; /* The latest in the archive, or 0. All in the ring are later. */
    uint64_t expired_seq;  /* The latest that has left the archive, or 0. */
    uint64_t thinned_seq;  /* The latest that was dropped ahead of its turn, or 0. */
    struct index sources;  /* The hosts and subclouds that have events in the ring. */
    struct list floods;    /* The sources that have more than their share. */
};

/* The events whose seq lies strictly between `after` and `before`. */
struct event_range {
    uint64_t after, before;
    bool newest_first;
    const char *needle; /* Optional: an event whose JSON lacks this text may be left out. */
};

/* Events that were read from the archive. {0} is an empty page. */
struct event_page {
    struct fleet_event *events[EVENT_PAGE_MAX];
    size_t count;
};

void event_page_fini(struct event_page *page);

/* The events in memory, from 0, the oldest, to count - 1. */
const struct fleet_event *event_log_at(const struct event_log *log, size_t position);

/* The position of the first event after `seq`; `count` if there is none yet. */
size_t event_log_after(const struct event_log *log, uint64_t seq);

/* The seq after which no event has been dropped. */
uint64_t event_log_whole_after(const struct event_log *log);

static inline struct fleet_event **event_log_slot(const struct event_log *log, size_t position)
{
    return &log->ring[(log->first + position) % EVENTS_MAX];
}
#endif
