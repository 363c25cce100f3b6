/* One event of the event log, and its record. */
#ifndef CORE_RECORD_EVENT_H
#define CORE_RECORD_EVENT_H
#include <inttypes.h>

#include "core/record/backlog.h"

#define EVENT_KEY "event/%016" PRIu64

/* An event. The tag `event` is taken by libevent. */
struct fleet_event {
    uint64_t seq; /* Always rises, across restarts too; a crash leaves a gap. */
    int64_t wall_ms;
    uint64_t revision; /* Of the change that it describes, or 0. */
    char *type, *entity, *message;
    char *user; /* NULL if nobody asked for it. */

    /* The rest belongs to model/event_recorder.c. */
    uint64_t thinned_seq; /* The log's, as it was when this event was added. */
    struct event_source *source;
    struct list source_link;
    struct unsaved unsaved;
};

/* Make an event. The texts are copied, and the message is cleaned and cut to size. */
struct fleet_event *fleet_event_new(const char *type, const char *entity, const char *message,
                                    int64_t wall_ms);

/* Make an event from its stored record, or from the `event` of a struct change. */
struct fleet_event *fleet_event_read(const json_t *record);
void fleet_event_free(struct fleet_event *event); /* Accepts NULL. */

/* {seq, time, type, entity, message, user} */
json_t *fleet_event_json(const struct fleet_event *event);

/* Whether the event tells what a person did, through the API or with musterd's flags, as opposed to
 * what an agent or the controller set off. */
bool fleet_event_is_by_user(const struct fleet_event *event);
#endif
