/* The event log, and the lines of the controller's own log, which fold: the first of a topic is
 * written at once, and the rest of that minute become one line with a count. */
#ifndef CORE_JOURNAL_H
#define CORE_JOURNAL_H
#include "base/index.h"
#include "base/timers.h"
#include "core/backlog.h"

#define EVENTS_MAX 50000
#define EVENT_AGE_MAX_MS (30 * DAY_MS)

struct core;

/* Not `struct event`, which is libevent's. */
struct happening {
    uint64_t seq; /* Always rises, across restarts too; a crash leaves a gap. */
    int64_t wall_ms;
    uint64_t revision; /* Of the change that it describes, or 0. */
    char *type, *entity, *message;
    char *user; /* NULL if nobody asked for it. */
    struct unsaved unsaved;
};

struct journal {
    struct happening **ring; /* EVENTS_MAX slots. */
    size_t first, count;
    uint64_t next_seq;
    struct index folds;
};

/* The events that are kept, from 0, the oldest, to count - 1. */
const struct happening *journal_at(const struct journal *journal, size_t position);

/* The position of the first event after `seq`; `count` if there is none yet. */
size_t journal_after(const struct journal *journal, uint64_t seq);

/* {seq, time, type, entity, message, user} */
json_t *happening_json(const struct happening *event);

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
