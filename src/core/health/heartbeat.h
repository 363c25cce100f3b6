/* A host's heartbeats on all of its networks: a track (pulse.h) for each, and what they say
 * together. */
#ifndef CORE_HEALTH_HEARTBEAT_H
#define CORE_HEALTH_HEARTBEAT_H
#include "core/model/fleet.h"

/* Give a host that has joined a track for the link and for each network of its group. */
void health_set_up_tracks(struct core *core, struct host *host);
void health_free_tracks(struct host_health *health);

/* The host's track on that network, or NULL. */
struct track *health_track(const struct host *host, const char *network);

/* Whether grace excuses the track: it has not been heard since the start or the stall. */
bool health_is_awaited(const struct core *core, const struct track *track);

/* The same for the link of a host that has joined. */
bool health_awaits_host(const struct core *core, const struct host *host);

/* Take in a pulse on one of the host's tracks. */
void health_hear(struct core *core, struct host *host, struct track *track);

/* What a host's tracks say together: the least silence, and the least and the worst trouble. */
struct host_hearing {
    enum hearing silence, best_trouble, worst_trouble;
};
struct host_hearing health_hearing(const struct host *host);

/* Whether the host's subcloud is returning from an outage, and the host's link is not yet steadily
 * back. */
bool health_is_straggling(const struct host *host);
#endif
