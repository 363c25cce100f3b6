/* What the core remembers of a host's connections from one to the next. {0} is no history. */
#ifndef CORE_LINK_HISTORY_H
#define CORE_LINK_HISTORY_H
#include <stdint.h>

struct core;
struct host;
struct link;

struct link_history {
    int64_t paid_off_us; /* When the work that its agent has caused is within its budget again. */

    uint64_t losses; /* Connections in a row that ended soon after each other. */
    int64_t lost_ms; /* When the last of them ended... */
    char *why;       /* ...and why. */
};

void link_history_fini(struct link_history *history);

/* The link is about to be dropped. If that keeps happening, the log says so. */
void link_history_note_loss(struct core *core, const struct link *link, const char *why);

/* A sentence, to be freed, if the host's link keeps failing; else NULL. */
char *link_history_trouble(const struct core *core, const struct host *host);
#endif
