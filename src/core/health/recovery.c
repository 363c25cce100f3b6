#include "core/health/recovery.h"

#include <stdlib.h>

#include "core/health/heartbeat.h"
#include "core/model/dirty.h"
#include "core/model/event_recorder.h"
#include "core/model/folded_log.h"
#include "core/model/state.h"
#include "core/spec/expand.h"

static bool evidence_is_doubtful(const struct core *core, const struct subcloud *subcloud)
{
    const struct subcloud_health *health = &subcloud->health;
    return core->awake.in_grace || core->isolation.active || health->dark || health->quiet ||
           health->held.count > 0;
}

static bool needs_recovery(const struct host *host)
{
    const struct host_health *health = &host->health;
    const struct subcloud *subcloud = host->subcloud;
    if (!subcloud->group->spec.on_failure || subcloud->spec.management != MANAGEMENT_MANAGED)
        return false;
    return health->failed && !health->recovery_tried && !host->spec.locked &&
           !health->identity.duplicate && health_hearing(host).silence == HEARING_LOST;
}

static int64_t start_wait_ms(const struct core *core, const struct host *host)
{
    int64_t oldest_ms = core->recovery.started_ms[core->recovery.oldest];
    int64_t fleet_ms = oldest_ms ? oldest_ms + MINUTE_MS - core->now.mono_ms : 0;
    return max_ms(fleet_ms, deadline_left_ms(core, host->health.recovery_ban));
}

static void record_and_log(struct core *core, const char *type, const char *entity,
                           const char *what, const char *detail)
{
    const char *colon = detail ? ": " : "";
    event_record(core, type, entity, "the recovery command %s%s%s", what, colon,
                 detail ? detail : "");
    log_folded(core, true, type, "%s: the recovery command %s%s%s", entity, what, colon,
               detail ? detail : "");
}

static void set_tried(struct core *core, struct host *host, bool tried)
{
    host->health.recovery_tried = tried;
    host->health.recovery_ban =
        tried ? deadline_in(core, RECOVERY_HOST_GAP_MS) : (struct deadline){0};
    host->health.recovery_intent = INTENT_NONE;
    backlog_add_first(&core->backlog, &host->health.unsaved);
}

static void start_command(struct core *core, struct host *host)
{
    struct recovery *recovery = &core->recovery;
    recovery->started_ms[recovery->oldest] = core->now.mono_ms;
    recovery->oldest = (recovery->oldest + 1) % RECOVERIES_PER_MINUTE_MAX;
    set_tried(core, host, true);

    struct error err;
    struct target_info info = fleet_target_info(host->subcloud, host);
    char *entity = fleet_entity(host->subcloud, host);
    json_t *argv = expand(host->subcloud->group->spec.on_failure, &info, &err);
    if (!argv) {
        record_and_log(core, "recovery-failed", entity, "cannot be run", err.text);
        free(entity);
        return;
    }
    record_and_log(core, "recovery-started", entity, "was started", NULL);
    actions_push(&core->actions, (struct action){.type = ACTION_RECOVER,
                                                 .recover = {.entity = entity,
                                                             .subcloud = xstrdup(info.subcloud),
                                                             .host = xstrdup(info.host),
                                                             .argv = argv}});
}

static void mark_waiting_hosts(struct core *core, const struct subcloud *subcloud)
{
    INDEX_FOREACH(const struct host, host, &subcloud->health.awaiting_recovery)
        mark_alarms_dirty(core, &host->target);
}

static void on_retry(void *context, struct timer *timer)
{
    struct core *core = context;
    (void)timer;
    INDEX_FOREACH(const struct subcloud, subcloud, &core->fleet.subclouds)
        mark_waiting_hosts(core, subcloud);
}

static void retry_after(struct core *core, int64_t delay_ms)
{
    struct timer *retry = &core->recovery.retry;
    int64_t at_ms = core->now.mono_ms + max_ms(delay_ms, 10 * SECOND_MS);
    retry->fire = on_retry;
    if (!retry->slot || at_ms < retry->at_ms)
        timers_set(&core->timers, retry, at_ms);
}

void recovery_consider(struct core *core, struct host *host)
{
    struct host_health *health = &host->health;
    struct index *waiting = &host->subcloud->health.awaiting_recovery;
    index_set(waiting, host, false);
    if (health->recovery_tried && health->recovery_intent == INTENT_UNSAVED)
        return;
    /* Anything may have changed while the intent was being stored, so decide afresh. */
    bool saved = health->recovery_tried && health->recovery_intent == INTENT_SAVED;
    if (health->recovery_intent != INTENT_NONE)
        set_tried(core, host, false);
    if (!needs_recovery(host) || core->phase != CORE_RUNNING)
        return;

    int64_t delay_ms = start_wait_ms(core, host);
    /* A host that a rollout is at work on may be rebooting. */
    if (delay_ms > 0 || evidence_is_doubtful(core, host->subcloud) ||
        target_is_worked_on(&host->target)) {
        index_add(waiting, host);
        retry_after(core, delay_ms);
    } else if (saved) {
        start_command(core, host);
    } else {
        set_tried(core, host, true);
        health->recovery_intent = INTENT_UNSAVED;
    }
}

void recovery_follow_subcloud(struct core *core, struct subcloud *subcloud)
{
    bool doubtful = evidence_is_doubtful(core, subcloud);
    if (subcloud->health.doubtful && !doubtful)
        mark_waiting_hosts(core, subcloud);
    subcloud->health.doubtful = doubtful;
}

void recovery_note_saved(struct core *core, struct host *host)
{
    if (host->health.recovery_intent != INTENT_UNSAVED)
        return;
    host->health.recovery_intent = INTENT_SAVED;
    mark_host_dirty(core, host);
}

void recovery_note_end(struct core *core, const char *entity, const char *problem)
{
    record_and_log(core, problem ? "recovery-failed" : "recovery-finished", entity,
                   problem ? "failed" : "succeeded", problem);
}
