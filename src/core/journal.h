/* The event log, and the lines of the controller's own log, which fold: the first of a topic is
 * written at once, and the rest of that minute become one line with a count.
 *
 * The latest events are in memory, and in the store. When one that tells what a user did leaves
 * memory, its record stays in the store. Those records are the archive, which an adapter reads. */
#ifndef CORE_JOURNAL_H
#define CORE_JOURNAL_H
#include "base/index.h"
#include "base/timers.h"
#include "core/happening.h"

#define EVENTS_MAX 50000
#define EVENT_AGE_MAX_MS (30 * DAY_MS)
#define USER_EVENT_AGE_MAX_MS (400 * DAY_MS)
#define EVENT_PAGE_MAX 1000

struct core;

struct journal {
    struct happening **ring; /* EVENTS_MAX slots. */
    size_t first, count;
    uint64_t next_seq;
    uint64_t loaded_seq;   /* The latest that the store had at the start, or 0. */
    uint64_t archived_seq; /* The latest in the archive, or 0. All in the ring are later. */
    uint64_t expired_seq;  /* The latest that has left the archive, or 0. */
    uint64_t thinned_seq;  /* The latest that was dropped ahead of its turn, or 0. */
    struct index sources;
    struct list floods; /* The sources that have more than their share. */
    struct index folds;
};

/* The events with a seq between two, which are both left out. */
struct event_range {
    uint64_t after, before;
    bool newest_first;
    const char *needle; /* Optional: an event whose JSON lacks this text may be left out. */
};

/* Events that were read from the archive. {0} is an empty page. */
struct event_page {
    struct happening *events[EVENT_PAGE_MAX];
    size_t count;
};

void event_page_fini(struct event_page *page);

/* The events in memory, from 0, the oldest, to count - 1. */
const struct happening *journal_at(const struct journal *journal, size_t position);

/* The position of the first event after `seq`; `count` if there is none yet. */
size_t journal_after(const struct journal *journal, uint64_t seq);

/* The seq after which no event has been dropped. */
uint64_t journal_whole_after(const struct journal *journal);

/* Delete those of the archive's oldest events whose time is up. Returns how many. */
size_t journal_expire_archived(struct core *core, const struct event_page *oldest);

/* For the rest of the core. */

void journal_init(struct journal *journal);
void journal_fini(struct core *core);
void journal_load(struct core *core, json_t *record);
void journal_expire(struct core *core);

/* Record an event. It writes no log line. */
void journal_add(struct core *core, const char *type, const char *entity, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Record a committed change's event, unless it is there already, and log it. */
void journal_add_change(struct core *core, json_t *json, uint64_t revision);

/* Write a log line. A NULL topic never folds; any other must come from a bounded set. */
void journal_log(struct core *core, bool warning, const char *topic, const char *format, ...)
    PRINTF_LIKE(4, 5);
#endif
