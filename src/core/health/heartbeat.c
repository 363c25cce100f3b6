#include "core/health/heartbeat.h"

#include <stdlib.h>
#include <string.h>

#include "core/health/pulse.h"
#include "core/model/dirty.h"
#include "core/model/state.h"

#define NEW_PERIOD_EXCUSE_MS (2 * SECOND_MS) /* For the agent to hear of a change. */

void health_free_tracks(struct host_health *health)
{
    for (size_t i = 0; i < health->track_count; i++)
        free(health->tracks[i].network);
    free(health->tracks);
}

struct track *health_track(const struct host *host, const char *network)
{
    for (size_t i = 0; i < host->health.track_count; i++) {
        if (strcmp(host->health.tracks[i].network, network) == 0)
            return &host->health.tracks[i];
    }
    return NULL;
}

/* The host's track on that network, or a new one, under the group's present period. */
static struct track carry_track(struct core *core, const struct host *host, const char *network)
{
    int64_t now_ms = core_awake_ms(core);
    const struct track *old = health_track(host, network);
    struct track track = {.grace_number = core->awake.grace_number - 1};
    if (old) {
        track = *old;
        if (host->health.period_ms != host->subcloud->group->spec.heartbeat.period_ms)
            track_restart(&track, max_ms(track.heard_ms, now_ms + NEW_PERIOD_EXCUSE_MS));
    } else if (host->health.track_count == 0) {
        track_restart(&track, now_ms + REDIAL_SOON_MS); /* It has yet to connect. */
    } else {
        /* A new network must not make a silent host look alive. */
        struct host_hearing hearing = health_hearing(host);
        track_restart(&track, now_ms + NEW_PERIOD_EXCUSE_MS);
        track.silence = hearing.silence;
        track.trouble = hearing.best_trouble;
    }
    track.network = xstrdup(network);
    return track;
}

void health_set_up_tracks(struct core *core, struct host *host)
{
    if (!host->spec.key)
        return;
    const struct heartbeat_spec *spec = &host->subcloud->group->spec.heartbeat;
    struct track *tracks = xcalloc(1 + json_object_size(spec->networks), sizeof(*tracks));
    size_t count = 0;
    tracks[count++] = carry_track(core, host, LINK_NETWORK);
    const char *network;
    json_t *address;
    json_object_foreach(spec->networks, network, address)
        tracks[count++] = carry_track(core, host, network);

    health_free_tracks(&host->health);
    host->health.tracks = tracks;
    host->health.track_count = count;
    host->health.period_ms = spec->period_ms;
}

bool health_is_awaited(const struct core *core, const struct track *track)
{
    const struct awake_clock *awake = &core->awake;
    return awake->in_grace && track->grace_number != awake->grace_number &&
           core_awake_ms(core) < grace_excuse_ends_ms(awake, track->heard_ms);
}

bool health_awaits_host(const struct core *core, const struct host *host)
{
    return host->spec.key && health_is_awaited(core, &host->health.tracks[0]);
}

/* Networks that went down together come back within a period of each other. Letting them recover
 * together spares an alarm for the one that is a moment late. */
static void recover_together(struct host_health *health)
{
    for (size_t i = 0; i < health->track_count; i++) {
        if (track_is_returning(&health->tracks[i]))
            health->tracks[i].trouble = HEARING_GOOD;
    }
}

void health_hear(struct core *core, struct host *host, struct track *track)
{
    int64_t now_ms = core_awake_ms(core);
    struct track before = *track;
    bool awaited = health_is_awaited(core, track);
    if (awaited) {
        grace_note_return(&core->awake, core->now.mono_ms, track->heard_ms);
        track_restart(track, now_ms + 1); /* The gap was ours. */
    }
    track_hear(track, &host->subcloud->group->spec.heartbeat, now_ms);
    track->grace_number = core->awake.grace_number;
    track->heard_wall_ms = host->health.heard_wall_ms = core->now.wall_ms;

    if (before.trouble >= HEARING_MISSING && track->trouble == HEARING_GOOD)
        recover_together(&host->health);
    /* The usual pulse changes nothing, and costs no more than this. */
    if (awaited || before.silence != HEARING_GOOD || before.trouble != track->trouble ||
        before.heard_ms > now_ms)
        mark_pulses_dirty(core, host);
}

struct host_hearing health_hearing(const struct host *host)
{
    struct host_hearing hearing = {HEARING_LOST, HEARING_LOST, HEARING_GOOD};
    bool just_missing = false;
    for (size_t i = 0; i < host->health.track_count; i++) {
        const struct track *track = &host->health.tracks[i];
        just_missing |= track->silence == HEARING_MISSING;
        if (track->silence < hearing.silence)
            hearing.silence = track->silence;
        if (track->trouble < hearing.best_trouble)
            hearing.best_trouble = track->trouble;
        if (track->trouble > hearing.worst_trouble)
            hearing.worst_trouble = track->trouble;
    }
    /* Networks that stop together were last heard a moment apart. The first speaks for the rest, or
     * it would get an alarm of its own just before the one that covers them all. */
    if (just_missing && hearing.silence == HEARING_WEAK)
        hearing.silence = HEARING_MISSING;
    return hearing;
}

bool health_is_straggling(const struct host *host)
{
    return host->subcloud->health.returning && host->spec.key && !host->health.failed &&
           host->health.tracks[0].trouble >= HEARING_MISSING;
}
