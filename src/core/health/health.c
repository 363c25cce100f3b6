#include "core/health/health.h"

#include "core/audit/findings.h"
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
#include "core/health/tally.h"
#include "core/health/work.h"
#include "core/model/dirty.h"

static void on_subcloud_timer(void *core, struct timer *timer)
{
    mark_evidence_dirty(core, CONTAINER_OF(timer, struct subcloud, health.timer));
}

static void on_subcloud_saved(struct unsaved *unsaved, struct backlog *backlog)
{
    (void)backlog;
    CONTAINER_OF(unsaved, struct subcloud_health, unsaved)->record_holds_all = false;
}

void health_init(struct core *core, struct subcloud *subcloud)
{
    struct subcloud_health *health = &subcloud->health;
    health->timer.fire = on_subcloud_timer;
    health->unsaved = (struct unsaved){.save = subcloud_record_save, .saved = on_subcloud_saved};
    list_init(&health->unheard);
    list_init(&health->unjudged);
    mark_health_dirty(core, subcloud);
}

void health_fini(struct core *core, struct subcloud *subcloud)
{
    struct subcloud_health *health = &subcloud->health;
    for (struct finding *finding; (finding = index_last(&health->findings));) {
        alarms_drop(core, &finding->alarms);
        finding_free(core, finding);
    }
    alarms_drop(core, &health->own_alarms);
    isolation_leave(core, subcloud);
    core->fleet.totals.online -= health->online;
    timers_cancel(&core->awake_timers, &health->timer);
    list_remove(&health->dirty_evidence_link);
    list_remove(&health->dirty_alarms_link);
    backlog_remove(&core->backlog, &health->unsaved);
}

static void on_host_timer(void *core, struct timer *timer)
{
    mark_pulses_dirty(core, CONTAINER_OF(timer, struct host, health.timer));
}

static void on_host_saved(struct unsaved *unsaved, struct backlog *backlog)
{
    recovery_note_saved(CONTAINER_OF(backlog, struct core, backlog),
                        CONTAINER_OF(unsaved, struct host, health.unsaved));
}

void health_init_host(struct core *core, struct host *host)
{
    struct host_health *health = &host->health;
    health->timer.fire = on_host_timer;
    health->unsaved = (struct unsaved){.save = host_record_save, .saved = on_host_saved};
    health->clock_generation = core->wall_clock.generation;
    health->availability = AVAILABILITY_OFFLINE;
    core->fleet.totals.hosts[AVAILABILITY_OFFLINE]++;
}

static void leave_subcloud(struct core *core, struct host *host)
{
    struct subcloud *subcloud = host->subcloud;
    tally_host(host, 0);
    index_set(&subcloud->health.held, host, false);
    index_set(&subcloud->health.awaiting_recovery, host, false);
    mark_evidence_dirty(core, subcloud);
    mark_alarms_dirty(core, &subcloud->target);
}

void health_fini_host(struct core *core, struct host *host)
{
    struct host_health *health = &host->health;
    alarms_drop(core, &health->alarms);
    leave_subcloud(core, host);
    core->fleet.totals.hosts[health->availability]--;
    wall_clock_forget_host(core);
    timers_cancel(&core->awake_timers, &health->timer);
    list_remove(&health->evidence_link);
    list_remove(&health->dirty_alarms_link);
    backlog_remove(&core->backlog, &health->unsaved);
    health_free_tracks(health);
    identity_fini(&health->identity);
    link_history_fini(&health->links);
}

void health_configure_host(struct core *core, struct host *host)
{
    health_set_up_tracks(core, host);
    if (host->link)
        link_configure(core, host->link);
}

bool health_is_settled(const struct core *core)
{
    const struct health_queues *queues = &core->health;
    return list_is_empty(&queues->dirty_evidence) && list_is_empty(&queues->subcloud_alarms) &&
           list_is_empty(&queues->host_alarms) && list_is_empty(&queues->finding_alarms) &&
           !queues->dirty_suppressions;
}

/* A subcloud that takes more than a slice goes on after the others. */
static void reassess_subcloud(struct core *core, struct subcloud *subcloud)
{
    struct subcloud_health *health = &subcloud->health;
    if (!assess_subcloud(core, subcloud)) {
        mark_evidence_dirty(core, subcloud);
        return;
    }
    list_remove(&health->dirty_evidence_link); /* Its assessment may have marked it. */
    recovery_follow_subcloud(core, subcloud);
    if (subcloud->poll)
        mark_target_dirty(core, &subcloud->target);
}

/* A subcloud's alarm is raised before those that it covers are cleared. */
static void assess_alarms(struct core *core)
{
    struct health_queues *queues = &core->health;
    struct list *link;
    while ((link = health_take_next(core, &queues->subcloud_alarms)))
        alarms_assess_subcloud(core, CONTAINER_OF(link, struct subcloud, health.dirty_alarms_link));
    while ((link = health_take_next(core, &queues->host_alarms))) {
        struct host *host = CONTAINER_OF(link, struct host, health.dirty_alarms_link);
        alarms_assess_host(core, host);
        recovery_consider(core, host);
    }
    while ((link = health_take_next(core, &queues->finding_alarms)))
        alarms_assess_finding(core, CONTAINER_OF(link, struct finding, dirty_alarms_link));
    while (queues->dirty_suppressions && health_has_time(core))
        alarms_follow_next(core);
}

void health_run(struct core *core)
{
    struct health_queues *queues = &core->health;
    queues->slice_limit = queues->work + HEALTH_VISITS_PER_RUN;
    for (struct list *link; (link = health_take_next(core, &queues->dirty_evidence));)
        reassess_subcloud(core, CONTAINER_OF(link, struct subcloud, health.dirty_evidence_link));
    if (list_is_empty(&queues->dirty_evidence))
        isolation_assess(core);
    if (list_is_empty(&queues->dirty_evidence)) /* Isolation may have added some. */
        assess_alarms(core);
}
