#include "core/journal.h"

#include <stdlib.h>
#include <string.h>

#include "core/core.h"

#define SOURCE_SHARE (EVENTS_MAX / 20)
#define EXPIRE_AT_ONCE_MAX 1000
#define FOLD_MS MINUTE_MS

/* The events in the ring that one host, or one subcloud as a whole, has set off. */
struct event_source {
    char *name;
    struct list events; /* The oldest first. */
    size_t count;
    struct list flood_link;
};

/* The lines of one topic that are being held back. */
struct fold {
    char *topic;
    uint64_t count;
    char *latest;
    bool warning;
    struct timer timer;
};

static struct happening **slot(const struct journal *journal, size_t position)
{
    return &journal->ring[(journal->first + position) % EVENTS_MAX];
}

const struct happening *journal_at(const struct journal *journal, size_t position)
{
    return *slot(journal, position);
}

size_t journal_after(const struct journal *journal, uint64_t seq)
{
    size_t low = 0, high = journal->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (journal_at(journal, middle)->seq <= seq)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t journal_whole_after(const struct journal *journal)
{
    uint64_t oldest = journal->count ? journal_at(journal, 0)->seq : journal->next_seq;
    return oldest > journal->thinned_seq ? oldest - 1 : journal->thinned_seq;
}

/* A host can name many networks and fail many checks, so those are no sources of their own. */
static char *source_name(const char *entity)
{
    const char *detail = strstr(entity, ".network=");
    detail = detail ? detail : strstr(entity, ".resource=");
    return detail ? xasprintf("%.*s", (int)(detail - entity), entity) : xstrdup(entity);
}

static void join_source(struct journal *journal, struct happening *event)
{
    char *name = source_name(event->entity);
    struct event_source *source = index_find(&journal->sources, name);
    if (source) {
        free(name);
    } else {
        source = NEW(struct event_source);
        source->name = name;
        list_init(&source->events);
        index_add(&journal->sources, source);
    }
    event->source = source;
    list_append(&source->events, &event->source_link);
    if (++source->count > SOURCE_SHARE)
        list_append(&journal->floods, &source->flood_link);
}

static void leave_source(struct journal *journal, struct happening *event)
{
    struct event_source *source = event->source;
    list_remove(&event->source_link);
    if (--source->count <= SOURCE_SHARE)
        list_remove(&source->flood_link);
    if (source->count > 0)
        return;
    index_remove(&journal->sources, source);
    free(source->name);
    free(source);
}

static void free_at(struct journal *journal, size_t position)
{
    struct happening *event = *slot(journal, position);
    for (; position > 0; position--)
        *slot(journal, position) = *slot(journal, position - 1);
    journal->first = (journal->first + 1) % EVENTS_MAX;
    journal->count--;
    if (event->source)
        leave_source(journal, event);
    happening_free(event);
}

static bool is_unsaved(const struct happening *event)
{
    return list_is_linked(&event->unsaved.link);
}

static void drop_at(struct core *core, size_t position)
{
    struct journal *journal = &core->journal;
    const struct happening *event = journal_at(journal, position);
    if (position > 0 && event->seq > journal->thinned_seq)
        journal->thinned_seq = event->seq;
    /* While the store fails, nothing new reaches it, so nothing piles up to be deleted. */
    if (!is_unsaved(event) || !core->writer.failing)
        backlog_forget(&core->backlog, xasprintf(EVENT_KEY, event->seq));
    free_at(journal, position);
}

/* Move the oldest event to the archive, if it is a user's and has been stored. */
static bool archive_oldest(struct journal *journal)
{
    const struct happening *oldest = journal_at(journal, 0);
    if (!happening_is_by_user(oldest) || is_unsaved(oldest))
        return false;
    journal->archived_seq = oldest->seq;
    free_at(journal, 0);
    return true;
}

static const struct event_source *worst_flood(const struct journal *journal)
{
    const struct event_source *worst = NULL;
    LIST_EACH(link, &journal->floods) {
        const struct event_source *source = CONTAINER_OF(link, struct event_source, flood_link);
        if (!worst || source->count > worst->count)
            worst = source;
    }
    return worst;
}

/* A source that floods gives up its own events, so that it cannot push out everyone else's. */
static size_t first_to_drop(const struct journal *journal)
{
    const struct event_source *flood = worst_flood(journal);
    if (flood) {
        uint64_t seq = CONTAINER_OF(flood->events.next, struct happening, source_link)->seq;
        return journal_after(journal, seq - 1);
    }
    size_t position = 0;
    while (position + 1 < journal->count && happening_is_by_user(journal_at(journal, position)))
        position++;
    return position;
}

/* Takes over the event, and gives it the next seq. */
static struct happening *append(struct core *core, struct happening *event)
{
    struct journal *journal = &core->journal;
    if (journal->count == EVENTS_MAX && !archive_oldest(journal))
        drop_at(core, first_to_drop(journal));
    event->seq = journal->next_seq++;
    event->thinned_seq = journal->thinned_seq;
    *slot(journal, journal->count++) = event;
    if (!happening_is_by_user(event) && text_starts_with(event->entity, "subcloud="))
        join_source(journal, event);
    return event;
}

void journal_load(struct core *core, json_t *record)
{
    struct journal *journal = &core->journal;
    struct happening *event = happening_read(record);
    journal->loaded_seq = journal->next_seq = event->seq;
    if (event->thinned_seq > journal->thinned_seq)
        journal->thinned_seq = event->thinned_seq;
    append(core, event);
}

static bool is_older(const struct core *core, const struct happening *event, int64_t age_ms)
{
    return core_expiry_wall_ms(core) - event->wall_ms >= age_ms;
}

void journal_expire(struct core *core)
{
    struct journal *journal = &core->journal;
    for (size_t i = 0; i < EXPIRE_AT_ONCE_MAX && journal->count > 1; i++) {
        const struct happening *oldest = journal_at(journal, 0);
        if (!is_older(core, oldest, EVENT_AGE_MAX_MS))
            break;
        if (!happening_is_by_user(oldest))
            drop_at(core, 0);
        else if (!archive_oldest(journal))
            break;
    }
}

/* In order of seq, so an event that was dated by a slow clock lasts as long as those before it. */
size_t journal_expire_archived(struct core *core, const struct event_page *oldest)
{
    size_t count = 0;
    for (; count < oldest->count; count++) {
        const struct happening *event = oldest->events[count];
        if (!is_older(core, event, USER_EVENT_AGE_MAX_MS))
            break;
        backlog_forget(&core->backlog, xasprintf(EVENT_KEY, event->seq));
        core->journal.expired_seq = event->seq;
    }
    return count;
}

void event_page_fini(struct event_page *page)
{
    while (page->count > 0)
        happening_free(page->events[--page->count]);
}

void journal_add(struct core *core, const char *type, const char *entity, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = xvasprintf(format, args);
    va_end(args);
    struct happening *event = append(core, happening_new(type, entity, message, core->now.wall_ms));
    backlog_add(&core->backlog, &event->unsaved);
    free(message);
}

/* The event of a change is stored before any other that comes after its commit. So if one of those
 * was loaded, it was recorded, even if it has been dropped since. */
static bool was_recorded(const struct journal *journal, json_t *event)
{
    return journal->loaded_seq > (uint64_t)json_get_int(event, "after_seq", 0);
}

void journal_add_change(struct core *core, json_t *json, uint64_t revision)
{
    if (!json || was_recorded(&core->journal, json))
        return;
    struct happening *event = happening_read(json);
    event->revision = revision;
    append(core, event);
    /* The revision record holds it until the next commit, which must then take it along. */
    backlog_add_first(&core->backlog, &event->unsaved);
    if (event->user)
        journal_log(core, false, NULL, "%s: %s", event->user, event->message);
    else
        journal_log(core, false, event->type, "%s", event->message);
}

static void emit(struct core *core, bool warning, char *text)
{
    actions_push(&core->actions,
                 (struct action){.type = ACTION_LOG, .text = text, .warning = warning});
}

static void free_fold(struct core *core, struct fold *fold)
{
    index_remove(&core->journal.folds, fold);
    timers_cancel(&core->timers, &fold->timer);
    free(fold->topic);
    free(fold->latest);
    free(fold);
}

static void close_fold(void *context, struct timer *timer)
{
    struct core *core = context;
    struct fold *fold = CONTAINER_OF(timer, struct fold, timer);
    if (fold->count == 0) {
        free_fold(core, fold);
        return;
    }
    emit(core, fold->warning,
         xasprintf("%s: %s more in the last minute; the latest: %s", fold->topic,
                   count_text(fold->count).text, fold->latest));
    fold->count = 0;
    timers_set(&core->timers, timer, core->now.mono_ms + FOLD_MS);
}

void journal_log(struct core *core, bool warning, const char *topic, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    struct fold *fold = topic ? index_find(&core->journal.folds, topic) : NULL;
    if (fold) {
        free(fold->latest);
        fold->latest = text;
        fold->count++;
        return;
    }
    emit(core, warning, text);
    if (topic) {
        fold = NEW(struct fold);
        *fold =
            (struct fold){.topic = xstrdup(topic), .warning = warning, .timer.fire = close_fold};
        index_add(&core->journal.folds, fold);
        timers_set(&core->timers, &fold->timer, core->now.mono_ms + FOLD_MS);
    }
}

void journal_init(struct journal *journal)
{
    *journal =
        (struct journal){.ring = xcalloc(EVENTS_MAX, sizeof(struct happening *)), .next_seq = 1};
    list_init(&journal->floods);
}

void journal_fini(struct core *core)
{
    struct journal *journal = &core->journal;
    while (journal->count > 0)
        free_at(journal, 0);
    index_fini(&journal->sources);
    for (struct fold *fold; (fold = index_last(&journal->folds));)
        free_fold(core, fold);
    index_fini(&journal->folds);
    free(journal->ring);
}
