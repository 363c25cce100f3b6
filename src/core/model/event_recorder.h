/* Adding events to the event log, and dropping them when they are too old or too many. */
#ifndef CORE_MODEL_EVENT_RECORDER_H
#define CORE_MODEL_EVENT_RECORDER_H
#include "core/model/event_log.h"

struct core;

void event_log_init(struct event_log *log);
void event_log_fini(struct event_log *log);

/* Take in a stored event at start-up. Events must come in order of seq. */
void event_log_load(struct core *core, json_t *record);

/* Record an event, without writing a line to the controller's log. */
void event_record(struct core *core, const char *type, const char *entity, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Record a committed change's event, unless it is there already, and log it. */
void event_record_change(struct core *core, json_t *json, uint64_t revision);

/* Drop or archive a bounded number of the events whose time in memory is up. */
void event_log_expire(struct core *core);

/* Delete those of the archive's oldest events whose time is up. Returns how many. */
size_t event_log_expire_archived(struct core *core, const struct event_page *oldest);
#endif
