#include "core/journal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/core.h"

#define EVENT_KEY "event/%016" PRIu64
#define EVENT_MESSAGE_BYTES_MAX 1024
#define EXPIRE_AT_ONCE_MAX 1000
#define FOLD_MS MINUTE_MS

/* The lines of one topic that are being held back. */
struct fold {
    char *topic;
    uint64_t count;
    char *latest;
    bool warning;
    struct timer timer;
};

const struct happening *journal_at(const struct journal *journal, size_t position)
{
    return journal->ring[(journal->first + position) % EVENTS_MAX];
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

json_t *happening_json(const struct happening *event)
{
    return json_pack("{sI so so so so so}", "seq", (json_int_t)event->seq, "time",
                     json_time(event->wall_ms), "type", json_text(event->type), "entity",
                     json_text(event->entity), "message", json_text(event->message), "user",
                     json_text(event->user));
}

static void save(struct unsaved *unsaved, struct batch *batch)
{
    const struct happening *event = CONTAINER_OF(unsaved, struct happening, unsaved);
    json_t *record = happening_json(event);
    if (event->revision)
        json_put_int(record, "revision", (int64_t)event->revision);
    batch_put(batch, record, EVENT_KEY, event->seq);
}

static void free_oldest(struct journal *journal)
{
    struct happening *event = journal->ring[journal->first];
    journal->first = (journal->first + 1) % EVENTS_MAX;
    journal->count--;
    list_remove(&event->unsaved.link);
    free(event->type);
    free(event->entity);
    free(event->message);
    free(event->user);
    free(event);
}

static void evict_oldest(struct core *core)
{
    const struct happening *event = journal_at(&core->journal, 0);
    /* While the store fails, nothing new reaches it, so nothing piles up to be deleted. */
    if (!list_is_linked(&event->unsaved.link) || !core->writer.failing)
        backlog_forget(&core->backlog, xasprintf(EVENT_KEY, event->seq));
    free_oldest(&core->journal);
}

static struct happening *append(struct core *core, const char *type, const char *entity,
                                const char *message)
{
    struct journal *journal = &core->journal;
    if (journal->count == EVENTS_MAX)
        evict_oldest(core);

    char clean[EVENT_MESSAGE_BYTES_MAX];
    text_clean(clean, sizeof(clean), message, strlen(message));
    struct happening *event = NEW(struct happening);
    *event = (struct happening){.seq = journal->next_seq++,
                                .wall_ms = core->now.wall_ms,
                                .type = xstrdup(type),
                                .entity = xstrdup(entity),
                                .message = xstrdup(clean),
                                .unsaved.save = save};
    journal->ring[(journal->first + journal->count++) % EVENTS_MAX] = event;
    return event;
}

static struct happening *append_json(struct core *core, json_t *json)
{
    struct error ignored;
    struct happening *event =
        append(core, json_get_text_or(json, "type", ""), json_get_text_or(json, "entity", ""),
               json_get_text_or(json, "message", ""));
    event->user = xstrdup(json_get_text(json, "user"));
    time_parse(json_get_text_or(json, "time", ""), &event->wall_ms, &ignored);
    return event;
}

void journal_load(struct core *core, json_t *record)
{
    core->journal.next_seq = (uint64_t)json_get_int(record, "seq", 0);
    append_json(core, record)->revision = (uint64_t)json_get_int(record, "revision", 0);
}

void journal_expire(struct core *core)
{
    for (size_t i = 0; i < EXPIRE_AT_ONCE_MAX && core->journal.count > 1; i++) {
        if (core->now.wall_ms - journal_at(&core->journal, 0)->wall_ms < EVENT_AGE_MAX_MS)
            break;
        evict_oldest(core);
    }
}

void journal_add(struct core *core, const char *type, const char *entity, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = xvasprintf(format, args);
    va_end(args);
    backlog_add(&core->backlog, &append(core, type, entity, message)->unsaved);
    free(message);
}

/* Whether the event of this change was recorded, even if it has been evicted since. */
static bool was_recorded(const struct journal *journal, json_t *event)
{
    int64_t seq = json_get_int(event, "after_seq", 0);
    size_t position = journal_after(journal, (uint64_t)seq);
    if (position == 0 && journal->count > 0 && seq > 0)
        return true;
    while (position < journal->count && !journal_at(journal, position)->revision)
        position++;
    return position < journal->count;
}

void journal_add_change(struct core *core, json_t *json, uint64_t revision)
{
    if (!json || was_recorded(&core->journal, json))
        return;
    struct happening *event = append_json(core, json);
    event->revision = revision;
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
}

void journal_fini(struct core *core)
{
    struct journal *journal = &core->journal;
    while (journal->count > 0)
        free_oldest(journal);
    for (struct fold *fold; (fold = index_last(&journal->folds));)
        free_fold(core, fold);
    index_fini(&journal->folds);
    free(journal->ring);
}
