#include "core/health/link_history.h"

#include <stdlib.h>
#include <string.h>

#include "core/model/folded_log.h"
#include "core/model/state.h"

#define LASTING_MS (5 * MINUTE_MS) /* This long without a failure ends a run of them. */
#define LOSSES_BEFORE_TROUBLE 3    /* A shorter run is not reported. */
#define WHY_BYTES_MAX 256          /* A longer reason is cut short. */

void link_history_fini(struct link_history *history)
{
    free(history->why);
}

void link_history_note_loss(struct core *core, const struct link *link, const char *why)
{
    struct host *host = link->host;
    struct link_history *history = &host->health.links;
    if (core->now.mono_ms - history->lost_ms >= LASTING_MS)
        history->losses = 0;
    history->losses++;
    history->lost_ms = core->now.mono_ms;
    char clean[WHY_BYTES_MAX];
    text_clean(clean, sizeof(clean), why, strlen(why));
    xstrset(&history->why, clean);

    char *trouble = link_history_trouble(core, host);
    if (trouble)
        log_folded(core, true, "links keep failing", "%s/%s: %s", host->subcloud->name, host->name,
                   trouble);
    free(trouble);
}

char *link_history_trouble(const struct core *core, const struct host *host)
{
    const struct link_history *history = &host->health.links;
    if (history->losses < LOSSES_BEFORE_TROUBLE ||
        core->now.mono_ms - history->lost_ms >= LASTING_MS)
        return NULL;
    return xasprintf("its link keeps failing (%s in a row), most recently: %s",
                     count_of(history->losses, "time").text, history->why);
}
