/* A host's heartbeats on all of its networks: a track (pulse.h) for each, and what they say
 * together. */
#ifndef CORE_HEALTH_HEARTBEAT_H
#define CORE_HEALTH_HEARTBEAT_H
#include "core/model/fleet.h"

/* Give a host that has joined a track for the link and for each network of its group. */
void health_lay_tracks(struct core *core, struct host *host);
void health_free_tracks(struct host_health *health);

/* NULL if the host has no such network. */
struct track *health_track(const struct host *host, const char *network);

/* Whether grace excuses the track: it has not been heard since the start or the stall. */
bool health_is_awaited(const struct core *core, const struct track *track);

/* The same for the link of a host that has joined. */
bool health_awaits_host(const struct core *core, const struct host *host);

void health_hear(struct core *core, struct host *host, struct track *track);

/* The state of its best and of its worst network. */
struct host_hearing {
    enum hearing silence, best_trouble, worst_trouble;
};
struct host_hearing health_hearing(const struct host *host);

/* Whether its subcloud is returning from an outage, and its link is not yet steadily back. */
bool health_is_straggling(const struct host *host);
#endif
