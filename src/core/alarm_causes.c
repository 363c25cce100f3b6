/* Which alarms the present state calls for, and the reasons that hosts give. Both come from the
 * same few facts, so a degraded or failed host cannot lack either. */
#include <stdlib.h>

#include "core/core.h"
#include "core/rollout_engine.h"

#define HOSTS_NAMED_MAX 8

static struct phrase silence_allowed(const struct subcloud *subcloud, enum hearing hearing)
{
    const struct heartbeat_spec *spec = &subcloud->group->spec.heartbeat;
    return duration_text(spec->period_ms *
                         (hearing == HEARING_LOST ? spec->fail_after : spec->degrade_after));
}

static char *describe_track(const struct host *host, const struct track *track)
{
    if (track->trouble == HEARING_WEAK)
        return xasprintf("most heartbeats on network %s are lost", track->network);
    return xasprintf("heartbeats on network %s stopped for over %s and are not steadily back",
                     track->network, silence_allowed(host->subcloud, track->trouble).text);
}

static char *describe_drift(const struct core *core, const struct audit *audit)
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
            add_reason(reasons, describe_track(host, &health->tracks[i]));
    }
    if (health->held)
        json_array_append_new(reasons, json_string("it fell silent together with other hosts, so "
                                                   "multi-node failure avoidance holds it"));
    INDEX_FOREACH(const struct audit, audit, &host->audits) {
        if (audit_degrades(audit))
            add_reason(reasons, describe_drift(core, audit));
    }
    return reasons;
}

static void want_for_expiry(struct alarm_round *round, const struct audit *audit,
                            const char *entity, const char *reason)
{
    if (audit->expiry == EXPIRY_PAST)
        alarm_want(round, ALARM_CERTIFICATE_EXPIRED, SEVERITY_CRITICAL, entity, "%s", reason);
    else if (audit->expiry == EXPIRY_SOON)
        alarm_want(round, ALARM_CERTIFICATE_EXPIRING, SEVERITY_MAJOR, entity, "%s", reason);
}

static void want_for_offline_expiry(struct alarm_round *round, const struct audit *audit,
                                    const char *entity)
{
    struct explanation known;
    audit_explain(audit, round->core->now, &known);
    char *reason =
        xasprintf("%s cannot renew while it is offline: %s",
                  audit->host ? audit->host->name : audit->subcloud->name, known.last_known.reason);
    want_for_expiry(round, audit, entity, reason);
    free(reason);
}

static void want_for_audit(struct alarm_round *round, const struct audit *audit,
                           const char *host_entity)
{
    const char *failing = audit->binding->error ? audit->binding->error : audit->failing;
    bool lapsing = audit->expiry != EXPIRY_NONE && audit->check->spec.kind->expires_offline;
    if (!failing && !lapsing && audit->conclusive != STATUS_OUT_OF_SYNC)
        return;
    char *entity = xasprintf("subcloud=%s.resource=%s", audit->subcloud->name, audit->name);
    if (failing)
        alarm_want(round, ALARM_CHECK_FAILING, SEVERITY_MINOR, entity,
                   "%s cannot be audited%s%s: %s", audit->name, audit->host ? " on " : "",
                   audit->host ? audit->host->name : "", failing);
    if (audit->conclusive == STATUS_OUT_OF_SYNC && !audit->routine) {
        char *drift = describe_drift(round->core, audit);
        alarm_want(round, ALARM_OUT_OF_SYNC, SEVERITY_MAJOR, entity, "%s", drift);
        want_for_expiry(round, audit, entity, drift);
        if (host_entity && audit_degrades(audit))
            alarm_want(round, ALARM_HOST_DEGRADED_BY_CHECK, SEVERITY_MAJOR, host_entity, "%s",
                       drift);
        free(drift);
    } else if (lapsing) {
        want_for_offline_expiry(round, audit, entity);
    }
    free(entity);
}

static void want_for_pulses(struct alarm_round *round, const struct host *host, const char *entity)
{
    const struct host_health *health = &host->health;
    if (health->failed) {
        alarm_want(round, ALARM_HOST_FAILED, SEVERITY_CRITICAL, entity,
                   "%s sent no heartbeat on any network for %s", host->name,
                   silence_allowed(host->subcloud, HEARING_LOST).text);
        return;
    }
    for (size_t i = 0; i < health->track_count; i++) {
        const struct track *track = &health->tracks[i];
        if (track->trouble == HEARING_GOOD)
            continue;
        char *network_entity = xasprintf("%s.network=%s", entity, track->network);
        char *reason = describe_track(host, track);
        alarm_want(round, ALARM_HEARTBEAT_MISSING, SEVERITY_MAJOR, network_entity, "%s: %s",
                   host->name, reason);
        free(reason);
        free(network_entity);
    }
}

/* A dark subcloud and a hold each have an alarm that covers the host's silence. */
static bool answers_for_its_silence(const struct host *host)
{
    const struct subcloud_health *site = &host->subcloud->health;
    return site->returning ? !health_is_straggling(host) : !site->dark && !host->health.held;
}

static void want_for_host(struct alarm_round *round, const struct host *host)
{
    const struct identity *identity = &host->health.identity;
    char *entity = fleet_entity(host->subcloud, host);
    if (host->spec.locked)
        alarm_want(round, ALARM_HOST_LOCKED, SEVERITY_WARNING, entity,
                   "%s is locked: it is not fixed or recovered, and its silence raises no alarm",
                   host->name);
    else if (answers_for_its_silence(host))
        want_for_pulses(round, host, entity);

    if (identity->contest)
        alarm_want(round, ALARM_DUPLICATE_IDENTITY, SEVERITY_MAJOR, entity, "%s",
                   identity->contest);
    if (identity->skew_ms && round->core->wall_clock.trust != CLOCK_DOUBTED)
        alarm_want(round, ALARM_CLOCK_SKEW, SEVERITY_MINOR, entity,
                   "the clock of %s is %s %s the controller's", host->name,
                   duration_rough(llabs(identity->skew_ms) + SECOND_MS / 2).text,
                   identity->skew_ms > 0 ? "ahead of" : "behind");
    INDEX_FOREACH(const struct audit, audit, &host->audits)
        want_for_audit(round, audit, entity);
    free(entity);
}

static void want_for_held_hosts(struct alarm_round *round, const char *entity)
{
    struct buf names = {0};
    size_t held = 0;
    INDEX_FOREACH(const struct host, host, &round->subcloud->hosts) {
        if (host->health.held && held++ < HOSTS_NAMED_MAX)
            buf_printf(&names, "%s%s", held > 1 ? ", " : "", host->name);
    }
    if (held > HOSTS_NAMED_MAX)
        buf_printf(&names, " and %zu more", held - HOSTS_NAMED_MAX);
    if (held > 0)
        alarm_want(round, ALARM_MULTI_NODE_FAILURE, SEVERITY_CRITICAL, entity,
                   "several hosts fell silent together; held as degraded for up to %s: %s",
                   duration_text(round->subcloud->group->spec.heartbeat.mnfa_timeout_ms).text,
                   buf_text(&names));
    buf_fini(&names);
}

static void want_for_subcloud(struct alarm_round *round, const struct subcloud *subcloud)
{
    const struct subcloud_health *health = &subcloud->health;
    char *entity = fleet_entity(subcloud, NULL);
    if (!health->dark)
        want_for_held_hosts(round, entity);
    else if (!health->covered && subcloud->whole)
        alarm_want(round, ALARM_SUBCLOUD_OFFLINE, SEVERITY_CRITICAL, entity, "%s is offline: %s",
                   subcloud->name,
                   subcloud->poll.error ? subcloud->poll.error : "it has yet to answer");
    else if (!health->covered && !health->returning)
        alarm_want(round, ALARM_SUBCLOUD_OFFLINE, SEVERITY_CRITICAL, entity,
                   "every host of %s fell silent for over %s", subcloud->name,
                   silence_allowed(subcloud, HEARING_MISSING).text);
    free(entity);

    INDEX_FOREACH(const struct audit, audit, &subcloud->audits)
        want_for_audit(round, audit, NULL);
    INDEX_FOREACH(const struct host, host, &subcloud->hosts)
        want_for_host(round, host);
}

void alarms_assess_subcloud(struct core *core, struct subcloud *subcloud)
{
    struct alarm_round round = {
        .core = core, .alarms = &subcloud->health.alarms, .subcloud = subcloud};
    if (subcloud->spec.management != MANAGEMENT_UNMANAGED)
        want_for_subcloud(&round, subcloud);
    if (alarms_settle(&round))
        backlog_add(&core->backlog, &subcloud->health.unsaved);
}

static void want_for_clock(struct alarm_round *round)
{
    int64_t skew_ms = wall_clock_rival_skew_ms(round->core);
    if (round->core->wall_clock.trust == CLOCK_DOUBTED)
        alarm_want(
            round, ALARM_CONTROLLER_CLOCK, SEVERITY_CRITICAL, CONTROLLER_ENTITY,
            "the controller's clock is %s %s the time that most of its agents agree on; "
            "until they agree with it, it signs nothing, expires nothing and opens no window",
            duration_rough(llabs(skew_ms) + SECOND_MS / 2).text,
            skew_ms < 0 ? "ahead of" : "behind");
}

void alarms_assess_controller(struct core *core)
{
    struct alarm_round round = {.core = core, .alarms = &core->own_alarms};
    if (core->isolation.active)
        alarm_want(&round, ALARM_CONTROLLER_ISOLATED, SEVERITY_CRITICAL, CONTROLLER_ENTITY,
                   "%s of %s fell silent at once, so the controller may be cut off; no host is "
                   "acted on for up to %s",
                   count_text(core->isolation.covered_peak).text,
                   count_of(core->isolation.watched, "subcloud").text,
                   duration_text(ISOLATION_MAX_MS).text);
    if (core->lapse_reason)
        alarm_want(&round, ALARM_STORAGE_FAILING, SEVERITY_CRITICAL, CONTROLLER_ENTITY,
                   "the lease has lapsed, so nothing is audited or changed: %s",
                   core->lapse_reason);
    else if (!core->lapsed && writer_distrusts_store(core))
        alarm_want(&round, ALARM_STORAGE_FAILING, SEVERITY_CRITICAL, CONTROLLER_ENTITY, "%s",
                   core->writer.failure.text);
    want_for_clock(&round);
    rollouts_want_alarms(&round);
    if (alarms_settle(&round))
        backlog_add(&core->backlog, &core->unsaved);
}
