/* An agent's link, from its admission until it is dropped: its settings, and how long it may be
 * silent. */
#ifndef CORE_HEALTH_LINK_STATE_H
#define CORE_HEALTH_LINK_STATE_H
#include "core/model/fleet.h"
#include "core/record/message.h"

/* Admit the agent of a host whose key has been checked; see link_open(). */
int link_admit(struct core *core, uint64_t id, struct host *host, const struct hello *hello,
               struct error *err);

/* The connection has ended by itself. */
void link_lose(struct core *core, struct link *link, const char *why);

/* Send the group's settings, if the agent does not have them. */
void link_configure(struct core *core, struct link *link);

/* Drop the link if it has been silent for too long, and return NEVER. Else return the awake time at
 * which it would be dropped. */
int64_t link_watch(struct core *core, struct link *link);

/* Close and free the link. `why` is for the agent; NULL if the connection is already gone. */
void link_drop(struct core *core, struct link *link, const char *why);

/* How long we can stand still before any agent may give up on its link, or on a dial. */
int64_t link_shortest_patience_ms(const struct core *core);

/* How long any agent may take to give up on a controller that has fallen silent. */
int64_t link_longest_timeout_ms(const struct core *core);

/* Set whether the host can be audited. A change restarts its audits. */
void link_set_reachable(struct core *core, struct host *host, bool reachable);
#endif
