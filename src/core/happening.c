#include "core/happening.h"

#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "core/renewal.h"

#define EVENT_MESSAGE_BYTES_MAX 1024

static void save(struct unsaved *unsaved, struct batch *batch)
{
    const struct happening *event = CONTAINER_OF(unsaved, struct happening, unsaved);
    json_t *record = happening_json(event);
    if (event->revision)
        json_put_int(record, "revision", (int64_t)event->revision);
    if (event->thinned_seq)
        json_put_int(record, "thinned_seq", (int64_t)event->thinned_seq);
    batch_put(batch, record, EVENT_KEY, event->seq);
}

struct happening *happening_new(const char *type, const char *entity, const char *message,
                                int64_t wall_ms)
{
    char clean[EVENT_MESSAGE_BYTES_MAX];
    text_clean(clean, sizeof(clean), message, strlen(message));
    struct happening *event = NEW(struct happening);
    *event = (struct happening){.wall_ms = wall_ms,
                                .type = xstrdup(type),
                                .entity = xstrdup(entity),
                                .message = xstrdup(clean),
                                .unsaved.save = save};
    return event;
}

struct happening *happening_read(const json_t *record)
{
    struct error ignored;
    struct happening *event =
        happening_new(json_get_text_or(record, "type", ""), json_get_text_or(record, "entity", ""),
                      json_get_text_or(record, "message", ""), 0);
    event->seq = (uint64_t)json_get_int(record, "seq", 0);
    event->revision = (uint64_t)json_get_int(record, "revision", 0);
    event->thinned_seq = (uint64_t)json_get_int(record, "thinned_seq", 0);
    event->user = xstrdup(json_get_text(record, "user"));
    time_parse(json_get_text_or(record, "time", ""), &event->wall_ms, &ignored);
    return event;
}

void happening_free(struct happening *event)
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

json_t *happening_json(const struct happening *event)
{
    return json_pack("{sI so so so so so}", "seq", (json_int_t)event->seq, "time",
                     json_time(event->wall_ms), "type", json_text(event->type), "entity",
                     json_text(event->entity), "message", json_text(event->message), "user",
                     json_text(event->user));
}

bool happening_is_by_user(const struct happening *event)
{
    /* Whoever runs musterd shows no token, so these have no user's name. */
    static const char *const by_owner[] = {"user-created", "user-token-reset",
                                           "service-ca-replaced", "controller-restored", NULL};
    return event->user ? !text_equal(event->user, RENEWAL_USER)
                       : text_find(by_owner, event->type) >= 0;
}
