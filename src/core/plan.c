#include "core/plan.h"

#include "core/audit/schedule.h"
#include "core/health/advance.h"
#include "core/model/event_recorder.h"
#include "core/model/state.h"

uint64_t audit_request(struct core *core, const struct audit *audit, struct instant now)
{
    core_advance(core, now);
    audit_soon(core, (struct audit *)audit); /* It is const only to adapters. */
    return core->last_request;
}

void core_record_event(struct core *core, const char *type, const char *entity, const char *message,
                       struct instant now)
{
    core_advance(core, now);
    event_record(core, type, entity, "%s", message);
}

size_t core_expire_archived_events(struct core *core, const struct event_page *oldest)
{
    return event_log_expire_archived(core, oldest);
}
