/* The life of a subcloud's health, the pulses that feed it, and the queues that re-evaluate it. */
#include "core/health.h"

#include <stdlib.h>
#include <string.h>

#include "core/assess.h"
#include "core/core.h"
#include "core/identity.h"
#include "core/rollout_engine.h"
#include "core/verdicts.h"

#define SUBCLOUDS_PER_RUN 1000
#define NEW_PERIOD_EXCUSE_MS (2 * SECOND_MS) /* For the agent to hear of a change. */

const char *const availability_names[] = {"available", "degraded", "failed", "offline", NULL};

static void check_soon(struct core *core, struct subcloud *subcloud)
{
    if (!list_is_linked(&subcloud->health.unchecked_link))
        list_append(&core->health.unchecked, &subcloud->health.unchecked_link);
}

static void alarm_soon(struct core *core, struct subcloud *subcloud)
{
    if (!list_is_linked(&subcloud->health.unalarmed_link))
        list_append(&core->health.unalarmed, &subcloud->health.unalarmed_link);
}

void health_touch(struct core *core, struct subcloud *subcloud)
{
    check_soon(core, subcloud);
    alarm_soon(core, subcloud);
}

void health_touch_all(struct core *core)
{
    INDEX_FOREACH(struct subcloud, subcloud, &core->fleet.subclouds)
        health_touch(core, subcloud);
}

static void on_timer(void *core, struct timer *timer)
{
    check_soon(core, CONTAINER_OF(timer, struct subcloud, health.timer));
}

static void on_saved(struct unsaved *unsaved, struct backlog *backlog)
{
    recovery_note_saved(CONTAINER_OF(backlog, struct core, backlog),
                        CONTAINER_OF(unsaved, struct subcloud, health.unsaved));
}

void health_init(struct core *core, struct subcloud *subcloud)
{
    subcloud->health.timer.fire = on_timer;
    subcloud->health.unsaved.save = verdicts_save;
    subcloud->health.unsaved.saved = on_saved;
    health_touch(core, subcloud);
}

void health_fini(struct core *core, struct subcloud *subcloud)
{
    struct subcloud_health *health = &subcloud->health;
    alarms_drop(core, &health->alarms);
    isolation_leave(core, subcloud);
    core->fleet.totals.online -= health->online;
    timers_cancel(&core->attentive_timers, &health->timer);
    list_remove(&health->unchecked_link);
    list_remove(&health->unalarmed_link);
    list_remove(&health->unsaved.link);
}

void health_init_host(struct core *core, struct host *host)
{
    host->health.availability = AVAILABILITY_OFFLINE;
    core->fleet.totals.hosts[AVAILABILITY_OFFLINE]++;
}

static void free_tracks(struct host_health *health)
{
    for (size_t i = 0; i < health->track_count; i++)
        free(health->tracks[i].network);
    free(health->tracks);
}

void health_fini_host(struct core *core, struct host *host)
{
    core->fleet.totals.hosts[host->health.availability]--;
    wall_clock_forget_host(core);
    free_tracks(&host->health);
    identity_fini(&host->health.identity);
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
    int64_t now_ms = core_attentive_ms(core);
    const struct track *old = health_track(host, network);
    struct track track = {.grace_number = core->attention.grace_number - 1};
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

void health_configure_host(struct core *core, struct host *host)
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

    free_tracks(&host->health);
    host->health.tracks = tracks;
    host->health.track_count = count;
    host->health.period_ms = spec->period_ms;
    if (host->link)
        link_configure(core, host->link);
}

bool health_is_awaited(const struct core *core, const struct track *track)
{
    const struct attention *attention = &core->attention;
    return attention->in_grace && track->grace_number != attention->grace_number &&
           core_attentive_ms(core) < attention_excuse_ends_ms(attention, track->heard_ms);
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
    int64_t now_ms = core_attentive_ms(core);
    struct track before = *track;
    bool awaited = health_is_awaited(core, track);
    if (awaited) {
        attention_note_return(&core->attention, core->now.mono_ms, track->heard_ms);
        track_restart(track, now_ms + 1); /* The gap was ours. */
    }
    track_hear(track, &host->subcloud->group->spec.heartbeat, now_ms);
    track->grace_number = core->attention.grace_number;
    track->heard_wall_ms = host->health.heard_wall_ms = core->now.wall_ms;

    if (before.trouble >= HEARING_MISSING && track->trouble == HEARING_GOOD)
        recover_together(&host->health);
    /* The usual pulse changes nothing, and costs no more than this. */
    if (awaited || before.silence != HEARING_GOOD || before.trouble != track->trouble ||
        before.heard_ms > now_ms)
        check_soon(core, host->subcloud);
}

void health_set_reachable(struct core *core, struct host *host, bool reachable)
{
    if (host->health.reachable == reachable)
        return;
    host->health.reachable = reachable;
    INDEX_FOREACH(struct audit, audit, &host->audits)
        audit_restart(core, audit);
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

static void follow_clock(struct core *core, struct subcloud *subcloud)
{
    if (subcloud->health.clock_generation == core->wall_clock.generation)
        return;
    subcloud->health.clock_generation = core->wall_clock.generation;
    INDEX_FOREACH(struct audit, audit, &subcloud->audits)
        audit_follow_clock(core, audit);
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        INDEX_FOREACH(struct audit, audit, &host->audits)
            audit_follow_clock(core, audit);
    }
}

static void check(struct core *core, struct subcloud *subcloud)
{
    follow_clock(core, subcloud);
    timers_set(&core->attentive_timers, &subcloud->health.timer, assess_subcloud(core, subcloud));
    rollouts_notice(core, subcloud->name);
    uint64_t fingerprint = verdicts_fingerprint(subcloud);
    if (fingerprint != subcloud->health.fingerprint) {
        subcloud->health.fingerprint = fingerprint;
        backlog_add(&core->backlog, &subcloud->health.unsaved);
        alarm_soon(core, subcloud);
    }
}

bool health_is_settled(const struct core *core)
{
    return list_is_empty(&core->health.unchecked) && list_is_empty(&core->health.unalarmed);
}

void health_run(struct core *core)
{
    struct health_queues *queues = &core->health;
    struct list *link;
    for (size_t i = 0; i < SUBCLOUDS_PER_RUN && (link = list_pop(&queues->unchecked)); i++)
        check(core, CONTAINER_OF(link, struct subcloud, health.unchecked_link));
    if (list_is_empty(&queues->unchecked))
        isolation_assess(core);
    if (!list_is_empty(&queues->unchecked)) /* The guard may just have added some. */
        return;

    for (size_t i = 0; i < SUBCLOUDS_PER_RUN && (link = list_pop(&queues->unalarmed)); i++) {
        struct subcloud *subcloud = CONTAINER_OF(link, struct subcloud, health.unalarmed_link);
        alarms_assess_subcloud(core, subcloud);
        recovery_consider(core, subcloud);
    }
}
