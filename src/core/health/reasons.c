#include "core/health/reasons.h"

#include <stdlib.h>

#include "core/audit/explain.h"
#include "core/health/heartbeat.h"
#include "core/health/link_history.h"
#include "core/model/state.h"

struct phrase health_silence_allowed(const struct subcloud *subcloud, enum hearing hearing)
{
    const struct heartbeat_spec *spec = &subcloud->group->spec.heartbeat;
    return duration_text(spec->period_ms *
                         (hearing == HEARING_LOST ? spec->fail_after : spec->degrade_after));
}

char *health_describe_track(const struct host *host, const struct track *track)
{
    if (track->trouble == HEARING_WEAK)
        return xasprintf("most heartbeats on network %s are lost", track->network);
    return xasprintf("heartbeats on network %s stopped for over %s and are not steadily back",
                     track->network, health_silence_allowed(host->subcloud, track->trouble).text);
}

char *health_describe_drift(const struct core *core, const struct audit *audit)
{
    struct explanation known;
    audit_explain(audit, core->now, &known);
    bool current = known.last_known.status == STATUS_OUT_OF_SYNC;
    return xasprintf("%s is out of sync%s%s: %s", audit->name, audit->host ? " on " : "",
                     audit->host ? audit->host->name : "",
                     current ? known.last_known.reason : "so it was when last audited");
}

static void add_reason(json_t *reasons, char *text)
{
    json_array_append_new(reasons, json_text(text));
    free(text);
}

static const char *offline_reason(const struct host *host)
{
    if (!host->spec.key)
        return "its agent has never joined";
    if (health_is_straggling(host))
        return "its subcloud is back after an outage, and it has yet to follow";
    if (host->subcloud->health.dark && !host->subcloud->health.returning)
        return "its whole subcloud is silent";
    return host->health.heard_wall_ms ? "it is silent"
                                      : "not heard from since the controller started";
}

json_t *health_reasons(const struct core *core, const struct host *host)
{
    const struct host_health *health = &host->health;
    json_t *reasons = json_array();
    if (health->availability == AVAILABILITY_OFFLINE)
        json_array_append_new(reasons, json_string(offline_reason(host)));
    char *link_trouble = link_history_trouble(core, host);
    if (link_trouble)
        add_reason(reasons, link_trouble);
    if (health->availability == AVAILABILITY_OFFLINE ||
        health->availability == AVAILABILITY_AVAILABLE)
        return reasons;

    for (size_t i = 0; i < health->track_count; i++) {
        if (health->tracks[i].trouble != HEARING_GOOD)
            add_reason(reasons, health_describe_track(host, &health->tracks[i]));
    }
    if (health->held)
        json_array_append_new(reasons, json_string("it fell silent together with other hosts, so "
                                                   "multi-node failure avoidance holds it"));
    INDEX_FOREACH(const struct audit, audit, &health->degrading)
        add_reason(reasons, health_describe_drift(core, audit));
    return reasons;
}
