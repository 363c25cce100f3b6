#include "core/fleet.h"

#include "core/audit/secrets.h"
#include "core/model/state.h"

const struct fleet *core_fleet(const struct core *core)
{
    return &core->fleet;
}

const struct event_log *core_events(const struct core *core)
{
    return &core->events;
}

const struct index *core_rollouts(const struct core *core)
{
    return &core->rollouts.all;
}

const struct index *core_live_rollouts(const struct core *core)
{
    return &core->rollouts.live;
}

const struct index *core_own_alarms(const struct core *core)
{
    return &core->own_alarms;
}

struct instant core_now(const struct core *core)
{
    return core->now;
}

uint64_t core_epoch(const struct core *core)
{
    return core->epoch;
}

int64_t core_last_alive_wall_ms(const struct core *core)
{
    return core->past.alive_wall_ms;
}

uint64_t core_audit_ticket(const struct core *core)
{
    return core->last_request;
}

json_t *audit_spec_for_display(const struct audit *audit, struct error *err)
{
    return audit_spec_in_full(audit, SECRETS_BY_NAME, err);
}

struct core_gauges core_gauges(const struct core *core)
{
    return (struct core_gauges){.links = HASH_COUNT(core->links),
                                .audits_pending = core->audits_pending,
                                .audits_standing = core->audits_standing,
                                .audit_lag_ms = core->audit_lag_ms,
                                .changes_queued = core->writer.queued,
                                .store_failing = core->writer.failing};
}

size_t core_backlog_size(const struct core *core)
{
    return core->backlog.count;
}
