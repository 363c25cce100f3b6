#include "core/health/health.h"

#include "core/audit/schedule.h"
#include "core/health/alarm_causes.h"
#include "core/health/assess.h"
#include "core/health/clock_vote.h"
#include "core/health/health_record.h"
#include "core/health/heartbeat.h"
#include "core/health/identity.h"
#include "core/health/isolation.h"
#include "core/health/link_history.h"
#include "core/health/link_state.h"
#include "core/health/recovery.h"
#include "core/model/dirty.h"
#include "core/model/state.h"

#define SUBCLOUDS_PER_RUN 1000 /* Keeps one run short. The rest stay dirty for the next. */

static void on_timer(void *core, struct timer *timer)
{
    mark_evidence_dirty(core, CONTAINER_OF(timer, struct subcloud, health.timer));
}

static void on_saved(struct unsaved *unsaved, struct backlog *backlog)
{
    recovery_note_saved(CONTAINER_OF(backlog, struct core, backlog),
                        CONTAINER_OF(unsaved, struct subcloud, health.unsaved));
}

void health_init(struct core *core, struct subcloud *subcloud)
{
    subcloud->health.timer.fire = on_timer;
    subcloud->health.unsaved.save = health_record_save;
    subcloud->health.unsaved.saved = on_saved;
    mark_health_dirty(core, subcloud);
}

void health_fini(struct core *core, struct subcloud *subcloud)
{
    struct subcloud_health *health = &subcloud->health;
    alarms_drop(core, &health->alarms);
    isolation_leave(core, subcloud);
    core->fleet.totals.online -= health->online;
    timers_cancel(&core->awake_timers, &health->timer);
    list_remove(&health->dirty_evidence_link);
    list_remove(&health->dirty_alarms_link);
    list_remove(&health->unsaved.link);
}

void health_init_host(struct core *core, struct host *host)
{
    host->health.availability = AVAILABILITY_OFFLINE;
    core->fleet.totals.hosts[AVAILABILITY_OFFLINE]++;
}

void health_fini_host(struct core *core, struct host *host)
{
    core->fleet.totals.hosts[host->health.availability]--;
    wall_clock_forget_host(core);
    health_free_tracks(&host->health);
    identity_fini(&host->health.identity);
    link_history_fini(&host->health.links);
}

void health_configure_host(struct core *core, struct host *host)
{
    health_set_up_tracks(core, host);
    if (host->link)
        link_configure(core, host->link);
}

static void follow_clock(struct core *core, struct subcloud *subcloud)
{
    if (subcloud->health.clock_generation == core->wall_clock.generation)
        return;
    subcloud->health.clock_generation = core->wall_clock.generation;
    INDEX_FOREACH(struct audit, audit, &subcloud->target.audits)
        audit_follow_clock(core, audit);
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        INDEX_FOREACH(struct audit, audit, &host->target.audits)
            audit_follow_clock(core, audit);
    }
}

static void reassess_subcloud(struct core *core, struct subcloud *subcloud)
{
    follow_clock(core, subcloud);
    timers_set(&core->awake_timers, &subcloud->health.timer, assess_subcloud(core, subcloud));
    mark_lanes_dirty(core, subcloud->name);
    uint64_t record_hash = health_record_hash(subcloud);
    if (record_hash != subcloud->health.record_hash) {
        subcloud->health.record_hash = record_hash;
        backlog_add(&core->backlog, &subcloud->health.unsaved);
        mark_alarms_dirty(core, subcloud);
    }
}

bool health_is_settled(const struct core *core)
{
    return list_is_empty(&core->health.dirty_evidence) && list_is_empty(&core->health.dirty_alarms);
}

void health_run(struct core *core)
{
    struct health_queues *queues = &core->health;
    struct list *link;
    for (size_t i = 0; i < SUBCLOUDS_PER_RUN && (link = list_pop(&queues->dirty_evidence)); i++)
        reassess_subcloud(core, CONTAINER_OF(link, struct subcloud, health.dirty_evidence_link));
    if (list_is_empty(&queues->dirty_evidence))
        isolation_assess(core);
    if (!list_is_empty(&queues->dirty_evidence)) /* Isolation may have added some. */
        return;

    for (size_t i = 0; i < SUBCLOUDS_PER_RUN && (link = list_pop(&queues->dirty_alarms)); i++) {
        struct subcloud *subcloud = CONTAINER_OF(link, struct subcloud, health.dirty_alarms_link);
        alarms_assess_subcloud(core, subcloud);
        recovery_consider(core, subcloud);
    }
}
