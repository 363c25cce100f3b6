#include "core/model/event_recorder.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "core/model/folded_log.h"
#include "core/model/state.h"

/* When the ring is full, a source with more events than this loses its own first. */
#define SOURCE_SHARE (EVENTS_MAX / 20)

/* Keeps one pass over expired events short. The rest are left for the next pass. */
#define EXPIRE_AT_ONCE_MAX 1000

/* The events in the ring that one host, or one subcloud as a whole, has set off. */
struct event_source {
    char *name;
    struct list events; /* The oldest first. */
    size_t count;
    struct list flood_link;
};

/* A host can name many networks and fail many checks, so those are no sources of their own. */
static char *source_name(const char *entity)
{
    const char *detail = strstr(entity, ".network=");
    detail = detail ? detail : strstr(entity, ".resource=");
    return detail ? xasprintf("%.*s", (int)(detail - entity), entity) : xstrdup(entity);
}

static void join_source(struct event_log *log, struct fleet_event *event)
{
    char *name = source_name(event->entity);
    struct event_source *source = index_find(&log->sources, name);
    if (source) {
        free(name);
    } else {
        source = NEW(struct event_source);
        source->name = name;
        list_init(&source->events);
        index_add(&log->sources, source);
    }
    event->source = source;
    list_append(&source->events, &event->source_link);
    if (++source->count > SOURCE_SHARE)
        list_append(&log->floods, &source->flood_link);
}

static void leave_source(struct event_log *log, struct fleet_event *event)
{
    struct event_source *source = event->source;
    list_remove(&event->source_link);
    if (--source->count <= SOURCE_SHARE)
        list_remove(&source->flood_link);
    if (source->count > 0)
        return;
    index_remove(&log->sources, source);
    free(source->name);
    free(source);
}

/* Move the events before `position` up by a slot. The ring may wrap around among them. */
static void close_gap(struct event_log *log, size_t position)
{
    struct fleet_event **ring = log->ring;
    size_t gap = (log->first + position) % EVENTS_MAX;
    if (gap < log->first) {
        memmove(ring + 1, ring, gap * sizeof(struct fleet_event *));
        gap = EVENTS_MAX - 1;
        ring[0] = ring[gap];
    }
    memmove(ring + log->first + 1, ring + log->first,
            (gap - log->first) * sizeof(struct fleet_event *));
}

static void free_at(struct event_log *log, size_t position)
{
    struct fleet_event *event = *event_log_slot(log, position);
    close_gap(log, position);
    log->first = (log->first + 1) % EVENTS_MAX;
    log->count--;
    if (event->source)
        leave_source(log, event);
    fleet_event_free(event);
}

static bool is_unsaved(const struct fleet_event *event)
{
    return list_is_linked(&event->unsaved.link);
}

static void drop_at(struct core *core, size_t position)
{
    struct event_log *log = &core->events;
    struct fleet_event *event = *event_log_slot(log, position);
    if (position > 0 && event->seq > log->thinned_seq)
        log->thinned_seq = event->seq;
    /* While the store fails, nothing new reaches it, so nothing piles up to be deleted. */
    if (!is_unsaved(event) || !core->writer.failing)
        backlog_forget(&core->backlog, xasprintf(EVENT_KEY, event->seq));
    backlog_remove(&core->backlog, &event->unsaved);
    free_at(log, position);
}

/* Move the oldest event to the archive, if it is a user's and has been stored. */
static bool archive_oldest(struct event_log *log)
{
    const struct fleet_event *oldest = event_log_at(log, 0);
    if (!fleet_event_is_by_user(oldest) || is_unsaved(oldest))
        return false;
    log->archived_seq = oldest->seq;
    free_at(log, 0);
    return true;
}

static const struct event_source *worst_flood(const struct event_log *log)
{
    const struct event_source *worst = NULL;
    LIST_EACH(link, &log->floods) {
        const struct event_source *source = CONTAINER_OF(link, struct event_source, flood_link);
        if (!worst || source->count > worst->count)
            worst = source;
    }
    return worst;
}

/* A source that floods gives up its own events, so that it cannot push out everyone else's. */
static size_t first_to_drop(const struct event_log *log)
{
    const struct event_source *flood = worst_flood(log);
    if (flood) {
        uint64_t seq = CONTAINER_OF(flood->events.next, struct fleet_event, source_link)->seq;
        return event_log_after(log, seq - 1);
    }
    size_t position = 0;
    while (position + 1 < log->count && fleet_event_is_by_user(event_log_at(log, position)))
        position++;
    return position;
}

/* Takes over the event, and gives it the next seq. */
static struct fleet_event *append_event(struct core *core, struct fleet_event *event)
{
    struct event_log *log = &core->events;
    if (log->count == EVENTS_MAX && !archive_oldest(log))
        drop_at(core, first_to_drop(log));
    event->seq = log->next_seq++;
    event->thinned_seq = log->thinned_seq;
    *event_log_slot(log, log->count++) = event;
    if (!fleet_event_is_by_user(event) && text_starts_with(event->entity, "subcloud="))
        join_source(log, event);
    return event;
}

void event_log_load(struct core *core, json_t *record)
{
    struct event_log *log = &core->events;
    struct fleet_event *event = fleet_event_read(record);
    log->loaded_seq = log->next_seq = event->seq;
    if (event->thinned_seq > log->thinned_seq)
        log->thinned_seq = event->thinned_seq;
    append_event(core, event);
}

static bool is_older(const struct core *core, const struct fleet_event *event, int64_t age_ms)
{
    return core_expiry_wall_ms(core) - event->wall_ms >= age_ms;
}

void event_log_expire(struct core *core)
{
    struct event_log *log = &core->events;
    for (size_t i = 0; i < EXPIRE_AT_ONCE_MAX && log->count > 1; i++) {
        const struct fleet_event *oldest = event_log_at(log, 0);
        if (!is_older(core, oldest, EVENT_AGE_MAX_MS))
            break;
        if (!fleet_event_is_by_user(oldest))
            drop_at(core, 0);
        else if (!archive_oldest(log))
            break;
    }
}

/* In order of seq, so an event that was dated by a slow clock lasts as long as those before it. */
size_t event_log_expire_archived(struct core *core, const struct event_page *oldest)
{
    size_t count = 0;
    for (; count < oldest->count; count++) {
        const struct fleet_event *event = oldest->events[count];
        if (!is_older(core, event, USER_EVENT_AGE_MAX_MS))
            break;
        backlog_forget(&core->backlog, xasprintf(EVENT_KEY, event->seq));
        core->events.expired_seq = event->seq;
    }
    return count;
}

void event_record(struct core *core, const char *type, const char *entity, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = xvasprintf(format, args);
    va_end(args);
    struct fleet_event *event =
        append_event(core, fleet_event_new(type, entity, message, core->now.wall_ms));
    backlog_add(&core->backlog, &event->unsaved);
    free(message);
}

/* The event of a change is stored before any other that comes after its commit. So if one of those
 * was loaded, it was recorded, even if it has been dropped since. */
static bool was_recorded(const struct event_log *log, json_t *event)
{
    return log->loaded_seq > (uint64_t)json_get_int(event, "after_seq", 0);
}

void event_record_change(struct core *core, json_t *json, uint64_t revision)
{
    if (!json || was_recorded(&core->events, json))
        return;
    struct fleet_event *event = fleet_event_read(json);
    event->revision = revision;
    append_event(core, event);
    /* The revision record holds it until the next commit, which must then take it along. */
    backlog_add_first(&core->backlog, &event->unsaved);
    if (event->user)
        log_folded(core, false, NULL, "%s: %s", event->user, event->message);
    else
        log_folded(core, false, event->type, "%s", event->message);
}

void event_log_init(struct event_log *log)
{
    *log = (struct event_log){.ring = xcalloc(EVENTS_MAX, sizeof(struct fleet_event *)),
                              .next_seq = 1};
    list_init(&log->floods);
}

void event_log_fini(struct event_log *log)
{
    while (log->count > 0)
        free_at(log, 0);
    index_fini(&log->sources);
    free(log->ring);
}
