#include "core/model/folded_log.h"

#include <stdarg.h>
#include <stdlib.h>

#include "core/model/state.h"

#define FOLD_MS MINUTE_MS /* The folded line says "in the last minute". */

/* The lines of one topic that are being kept back. */
struct fold {
    char *topic;
    uint64_t count;
    char *latest;
    bool warning;
    struct timer timer;
};

static void write_line(struct core *core, bool warning, char *text)
{
    actions_push(&core->actions,
                 (struct action){.type = ACTION_LOG, .log = {.text = text, .warning = warning}});
}

static void free_fold(struct core *core, struct fold *fold)
{
    index_remove(&core->log_folds, fold);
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
    write_line(core, fold->warning,
               xasprintf("%s: %s more in the last minute; the latest: %s", fold->topic,
                         count_text(fold->count).text, fold->latest));
    fold->count = 0;
    timers_set(&core->timers, timer, core->now.mono_ms + FOLD_MS);
}

void log_folded(struct core *core, bool warning, const char *topic, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);

    struct fold *fold = topic ? index_find(&core->log_folds, topic) : NULL;
    if (fold) {
        free(fold->latest);
        fold->latest = text;
        fold->count++;
        return;
    }
    write_line(core, warning, text);
    if (topic) {
        fold = NEW(struct fold);
        *fold =
            (struct fold){.topic = xstrdup(topic), .warning = warning, .timer.fire = close_fold};
        index_add(&core->log_folds, fold);
        timers_set(&core->timers, &fold->timer, core->now.mono_ms + FOLD_MS);
    }
}

void log_folds_fini(struct core *core)
{
    for (struct fold *fold; (fold = index_last(&core->log_folds));)
        free_fold(core, fold);
    index_fini(&core->log_folds);
}
