/* One event of the event log, and its record. */
#ifndef CORE_HAPPENING_H
#define CORE_HAPPENING_H
#include <inttypes.h>

#include "core/backlog.h"

#define EVENT_KEY "event/%016" PRIu64

/* Not `struct event`, which is libevent's. */
struct happening {
    uint64_t seq; /* Always rises, across restarts too; a crash leaves a gap. */
    int64_t wall_ms;
    uint64_t revision; /* Of the change that it describes, or 0. */
    char *type, *entity, *message;
    char *user; /* NULL if nobody asked for it. */

    /* For the journal. */
    uint64_t thinned_seq; /* The journal's, as it was when this event was added. */
    struct event_source *source;
    struct list source_link;
    struct unsaved unsaved;
};

/* The texts are copied, and the message is cleaned and cut to size. */
struct happening *happening_new(const char *type, const char *entity, const char *message,
                                int64_t wall_ms);

/* From a stored record, or from the event of a change. */
struct happening *happening_read(const json_t *record);
void happening_free(struct happening *event); /* Accepts NULL. */

/* {seq, time, type, entity, message, user} */
json_t *happening_json(const struct happening *event);

/* Whether it tells what a person did, through the API or with musterd's flags. Nothing that an
 * agent or the controller sets off does. */
bool happening_is_by_user(const struct happening *event);
#endif
