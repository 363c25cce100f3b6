/* Counting the failures of a host's link. A link that fails and is back within a second misses no
 * pulse, so nothing else would show it. Yet each failure restarts the host's audits, which may then
 * never end. */
#ifndef CORE_HEALTH_LINK_HISTORY_H
#define CORE_HEALTH_LINK_HISTORY_H
#include "core/model/fleet.h"

void link_history_fini(struct link_history *history);

/* The link is about to be dropped. If that keeps happening, the log says so. */
void link_history_note_loss(struct core *core, const struct link *link, const char *why);

/* A sentence, to be freed, if the host's link keeps failing; else NULL. */
char *link_history_trouble(const struct core *core, const struct host *host);
#endif
