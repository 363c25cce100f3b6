#include "core/record/event.h"

#include <stdlib.h>
#include <string.h>

#include "core/record/change.h"

/* A longer message is cut short, since EVENTS_MAX events stay in memory. */
#define EVENT_MESSAGE_BYTES_MAX 1024

static void save_event(struct unsaved *unsaved, struct batch *batch)
{
    const struct fleet_event *event = CONTAINER_OF(unsaved, struct fleet_event, unsaved);
    json_t *record = fleet_event_json(event);
    if (event->revision)
        json_put_int(record, "revision", (int64_t)event->revision);
    if (event->thinned_seq)
        json_put_int(record, "thinned_seq", (int64_t)event->thinned_seq);
    batch_put(batch, record, EVENT_KEY, event->seq);
}

struct fleet_event *fleet_event_new(const char *type, const char *entity, const char *message,
                                    int64_t wall_ms)
{
    char clean[EVENT_MESSAGE_BYTES_MAX];
    text_clean(clean, sizeof(clean), message, strlen(message));
    struct fleet_event *event = NEW(struct fleet_event);
    *event = (struct fleet_event){.wall_ms = wall_ms,
                                  .type = xstrdup(type),
                                  .entity = xstrdup(entity),
                                  .message = xstrdup(clean),
                                  .unsaved.save = save_event};
    return event;
}

struct fleet_event *fleet_event_read(const json_t *record)
{
    struct error ignored;
    struct fleet_event *event = fleet_event_new(json_get_text_or(record, "type", ""),
                                                json_get_text_or(record, "entity", ""),
                                                json_get_text_or(record, "message", ""), 0);
    event->seq = (uint64_t)json_get_int(record, "seq", 0);
    event->revision = (uint64_t)json_get_int(record, "revision", 0);
    event->thinned_seq = (uint64_t)json_get_int(record, "thinned_seq", 0);
    event->user = xstrdup(json_get_text(record, "user"));
    time_parse(json_get_text_or(record, "time", ""), &event->wall_ms, &ignored);
    return event;
}

void fleet_event_free(struct fleet_event *event)
{
    if (!event)
        return;
    list_remove(&event->unsaved.link);
    free(event->type);
    free(event->entity);
    free(event->message);
    free(event->user);
    free(event);
}

json_t *fleet_event_json(const struct fleet_event *event)
{
    return json_pack("{sI so so so so so}", "seq", (json_int_t)event->seq, "time",
                     json_time(event->wall_ms), "type", json_text(event->type), "entity",
                     json_text(event->entity), "message", json_text(event->message), "user",
                     json_text(event->user));
}

bool fleet_event_is_by_user(const struct fleet_event *event)
{
    /* Whoever runs musterd shows no token, so these have no user's name. */
    static const char *const by_owner[] = {"user-created", "user-token-reset",
                                           "service-ca-replaced", "controller-restored", NULL};
    return event->user ? !text_equal(event->user, AUTO_FIX_USER)
                       : text_find(by_owner, event->type) >= 0;
}
