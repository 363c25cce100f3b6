#include "core/health/alarm_causes.h"

#include <stdlib.h>

#include "core/audit/explain.h"
#include "core/audit/findings.h"
#include "core/health/health_record.h"
#include "core/health/heartbeat.h"
#include "core/health/isolation.h"
#include "core/health/reasons.h"
#include "core/health/work.h"
#include "core/model/write_queue.h"

#define HOSTS_NAMED_MAX 8 /* In an alarm's reason. The rest are counted. */

static char *describe_offline_expiry(const struct core *core, const struct audit *audit)
{
    struct explanation known;
    audit_explain(audit, core->now, &known);
    return xasprintf("%s cannot renew while it is offline: %s",
                     audit->host ? audit->host->name : audit->subcloud->name,
                     known.last_known.reason);
}

static char *describe_symptom(const struct core *core, const struct audit *audit,
                              enum symptom symptom)
{
    const char *unbound = binding_error(audit->binding);
    if (symptom == SYMPTOM_FAILING)
        return xasprintf("%s cannot be audited%s%s: %s", audit->name, audit->host ? " on " : "",
                         audit->host ? audit->host->name : "",
                         unbound ? unbound : audit_trouble(audit)->failing);
    return audit_symptoms(audit) & 1U << SYMPTOM_DRIFT ? health_describe_drift(core, audit)
                                                       : describe_offline_expiry(core, audit);
}

static void want_for_recurring_drift(struct alarm_round *round, const struct audit *audit)
{
    const struct rollout *rollout = check_standing_rollout(round->core, audit->check);
    const struct step *step = rollout ? rollout_step(rollout, audit_target(audit)) : NULL;
    if (!step || !step->stored.recurring)
        return;
    char *target = fleet_entity(audit->subcloud, audit->host);
    char *entity = xasprintf("%s.resource=%s", target, audit->name);
    alarm_want(round, ALARM_DRIFT_RECURRING, SEVERITY_MAJOR, entity,
               "%s keeps drifting on %s: rollout %s fixed it %d times in an hour, and has stopped",
               audit->name, step->label, rollout_id(rollout), RECURRING_FIXES);
    free(entity);
    free(target);
}

static void want_for_finding(struct alarm_round *round, const struct finding *finding)
{
    static const struct {
        enum alarm_code code;
        enum severity severity;
    } alarms[SYMPTOM_COUNT] = {
        [SYMPTOM_FAILING] = {ALARM_CHECK_FAILING, SEVERITY_MINOR},
        [SYMPTOM_DRIFT] = {ALARM_OUT_OF_SYNC, SEVERITY_MAJOR},
        [SYMPTOM_EXPIRING] = {ALARM_CERTIFICATE_EXPIRING, SEVERITY_MAJOR},
        [SYMPTOM_EXPIRED] = {ALARM_CERTIFICATE_EXPIRED, SEVERITY_CRITICAL},
    };
    char *entity = xasprintf("subcloud=%s.resource=%s", finding->subcloud->name, finding->name);
    for (enum symptom symptom = 0; symptom < SYMPTOM_COUNT; symptom++) {
        const struct audit *audit = finding_first_audit(finding, symptom);
        if (!audit)
            continue;
        char *reason = describe_symptom(round->core, audit, symptom);
        alarm_want(round, alarms[symptom].code, alarms[symptom].severity, entity, "%s", reason);
        free(reason);
        if (symptom == SYMPTOM_DRIFT && !audit->host)
            want_for_recurring_drift(round, audit);
    }
    free(entity);
}

void alarms_assess_finding(struct core *core, struct finding *finding)
{
    struct alarm_round round = {
        .core = core, .alarms = &finding->alarms, .subcloud = finding->subcloud};
    want_for_finding(&round, finding);
    if (alarms_settle(&round))
        finding_record_update(core, finding);
    if (finding->alarms.count == 0)
        finding_free(core, finding);
}

static void want_for_drift(struct alarm_round *round, const struct host *host, const char *entity)
{
    const struct host_health *health = &host->health;
    if (health->degrading.count > 0) {
        char *drift = health_describe_drift(round->core, index_at(&health->degrading, 0));
        alarm_want(round, ALARM_HOST_DEGRADED_BY_CHECK, SEVERITY_MAJOR, entity, "%s", drift);
        free(drift);
    }
    health_charge(round->core, health->enforced.count);
    INDEX_FOREACH(const struct audit, audit, &health->enforced)
        want_for_recurring_drift(round, audit);
}

static void want_for_pulses(struct alarm_round *round, const struct host *host, const char *entity)
{
    const struct host_health *health = &host->health;
    if (health->failed) {
        alarm_want(round, ALARM_HOST_FAILED, SEVERITY_CRITICAL, entity,
                   "%s sent no heartbeat on any network for %s", host->name,
                   health_silence_allowed(host->subcloud, HEARING_LOST).text);
        return;
    }
    for (size_t i = 0; i < health->track_count; i++) {
        const struct track *track = &health->tracks[i];
        if (track->trouble == HEARING_GOOD)
            continue;
        char *network_entity = xasprintf("%s.network=%s", entity, track->network);
        char *reason = health_describe_track(host, track);
        alarm_want(round, ALARM_HEARTBEAT_MISSING, SEVERITY_MAJOR, network_entity, "%s: %s",
                   host->name, reason);
        free(reason);
        free(network_entity);
    }
}

/* A dark subcloud and a hold each have an alarm that covers the host's silence. */
static bool answers_for_its_silence(const struct host *host)
{
    const struct subcloud_health *overall = &host->subcloud->health;
    return overall->returning ? !health_is_straggling(host) : !overall->dark && !host->health.held;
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

    if (identity->duplicate)
        alarm_want(round, ALARM_DUPLICATE_IDENTITY, SEVERITY_MAJOR, entity, "%s",
                   identity->duplicate);
    if (identity->skew_ms && round->core->wall_clock.trust != CLOCK_DOUBTED)
        alarm_want(round, ALARM_CLOCK_SKEW, SEVERITY_MINOR, entity,
                   "the clock of %s is %s %s the controller's", host->name,
                   duration_rough(llabs(identity->skew_ms) + SECOND_MS / 2).text,
                   identity->skew_ms > 0 ? "ahead of" : "behind");
    want_for_drift(round, host, entity);
    free(entity);
}

void alarms_assess_host(struct core *core, struct host *host)
{
    struct alarm_round round = {
        .core = core, .alarms = &host->health.alarms, .subcloud = host->subcloud};
    if (host->subcloud->spec.management != MANAGEMENT_UNMANAGED)
        want_for_host(&round, host);
    if (alarms_settle(&round))
        backlog_add(&core->backlog, &host->health.unsaved);
}

static void want_for_held_hosts(struct alarm_round *round, const char *entity)
{
    const struct index *hosts = &round->subcloud->health.held;
    struct buf names = {0};
    size_t held = hosts->count;
    for (size_t i = 0; i < held && i < HOSTS_NAMED_MAX; i++) {
        const struct host *host = index_at(hosts, i);
        buf_printf(&names, "%s%s", i > 0 ? ", " : "", host->name);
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
    else if (!health->covered && subcloud_is_polled(subcloud))
        alarm_want(round, ALARM_SUBCLOUD_OFFLINE, SEVERITY_CRITICAL, entity, "%s is offline: %s",
                   subcloud->name,
                   subcloud->poll->error ? subcloud->poll->error : "it has yet to answer");
    else if (!health->covered && !health->returning)
        alarm_want(round, ALARM_SUBCLOUD_OFFLINE, SEVERITY_CRITICAL, entity,
                   "every host of %s fell silent for over %s", subcloud->name,
                   health_silence_allowed(subcloud, HEARING_MISSING).text);
    free(entity);
}

void alarms_assess_subcloud(struct core *core, struct subcloud *subcloud)
{
    struct alarm_round round = {
        .core = core, .alarms = &subcloud->health.own_alarms, .subcloud = subcloud};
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

void alarms_want_for_controller(struct alarm_round *round)
{
    const struct core *core = round->core;
    if (core->isolation.active)
        alarm_want(round, ALARM_CONTROLLER_ISOLATED, SEVERITY_CRITICAL, CONTROLLER_ENTITY,
                   "%s of %s fell silent at once, so the controller may be cut off; no host is "
                   "acted on for up to %s",
                   count_text(core->isolation.covered_peak).text,
                   count_of(core->isolation.watched, "subcloud").text,
                   duration_text(ISOLATION_MAX_MS).text);
    if (core->lapse_reason)
        alarm_want(round, ALARM_STORAGE_FAILING, SEVERITY_CRITICAL, CONTROLLER_ENTITY,
                   "the lease has lapsed, so nothing is audited or changed: %s",
                   core->lapse_reason);
    else if (!core->lapsed && writer_distrusts_store(core))
        alarm_want(round, ALARM_STORAGE_FAILING, SEVERITY_CRITICAL, CONTROLLER_ENTITY, "%s",
                   core->writer.failure.text);
    want_for_clock(round);
}
