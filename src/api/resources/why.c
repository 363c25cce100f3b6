/* Why a subcloud, or one of its hosts, is in the state that it is: the worst first. */
#include <stdlib.h>

#include "api/frame/request.h"
#include "api/frame/scope.h"
#include "api/frame/view.h"
#include "api/resources/routes.h"
#include "api/resources/why_text.h"
#include "sys/clock.h"

/* The reply has no pages and is made in one turn of the loop. Each list shows the worst items up to
 * its bound, and counts the rest. */
#define WHY_HOSTS_MAX 100
#define WHY_ALARMS_MAX 100
#define WHY_AUDITS_MAX 200
#define WHY_STEPS_MAX 100

struct why_subject {
    const struct core *core;
    const struct subcloud *subcloud;
    const struct index *hosts; /* All of them, or the one asked about. */
    bool whole;
    bool for_admin;
    struct instant now;
};

static json_t *text_or_null(const char *text)
{
    return json_text(text[0] ? text : NULL);
}

static json_t *explain(const struct audit *audit, const struct why_subject *subject)
{
    struct explanation explanation;
    audit_explain(audit, subject->now, &explanation);
    char *advice = audit_undo_advice(subject->core, audit);
    json_t *view = view_audit(audit, &explanation);
    json_put_text(view, "check", audit->name);
    json_put_text(view, "cause", cause_names[explanation.cause]);
    json_put(view, "expected", text_or_null(explanation.last_known.expected));
    json_put(view, "seen", text_or_null(explanation.last_known.seen));
    json_put_text(view, "error",
                  audit_trouble(audit)->failure.count ? audit_trouble(audit)->failure.text : NULL);
    json_put_int(view, "failures", (int64_t)audit_trouble(audit)->failure.count);
    json_put(view, "next_try_at", json_time(explanation.next_try_wall_ms));
    json_put_text(view, "advice", advice);
    json_put(view, "sentences",
             why_text_of_audit(audit, &explanation, advice, subject->now.wall_ms));
    free(advice);
    return view;
}

/* Returns how many have the status, listed or not. */
static size_t add_audits(json_t *list, const struct index *audits, enum status status,
                         const struct why_subject *subject)
{
    size_t count = 0;
    INDEX_FOREACH(const struct audit, audit, audits) {
        if (audit->status != status)
            continue;
        count++;
        if (json_array_size(list) < WHY_AUDITS_MAX)
            json_array_append_new(list, explain(audit, subject));
    }
    return count;
}

static void put_audits(json_t *why, const struct why_subject *subject)
{
    static const enum status worst_first[] = {STATUS_OUT_OF_SYNC, STATUS_UNKNOWN, STATUS_IN_SYNC};
    json_t *list = json_array();
    size_t total = 0;
    for (size_t i = 0; i < ARRAY_LEN(worst_first); i++) {
        if (subject->whole)
            total += add_audits(list, &subject->subcloud->target.audits, worst_first[i], subject);
        INDEX_FOREACH(const struct host, host, subject->hosts)
            total += add_audits(list, &host->target.audits, worst_first[i], subject);
    }
    json_put(why, "audits", list);
    json_put_int(why, "audits_total", (int64_t)total);
}

static void put_hosts(json_t *why, const struct why_subject *subject)
{
    static const enum availability worst_first[] = {AVAILABILITY_FAILED, AVAILABILITY_DEGRADED,
                                                    AVAILABILITY_OFFLINE, AVAILABILITY_AVAILABLE};
    json_t *list = json_array();
    for (size_t i = 0; i < ARRAY_LEN(worst_first); i++) {
        INDEX_FOREACH(const struct host, host, subject->hosts) {
            if (host->health.availability == worst_first[i] &&
                json_array_size(list) < WHY_HOSTS_MAX)
                json_array_append_new(list, view_host(subject->core, host, subject->for_admin));
        }
    }
    json_put(why, "hosts", list);
    json_put_int(why, "hosts_total", (int64_t)subject->hosts->count);
}

/* A host is also concerned by its subcloud's own alarms and by the isolation that covers it. */
static bool concerns(const struct alarm *alarm, const struct why_subject *subject)
{
    if (!alarm->subcloud)
        return subject->subcloud->health.covered &&
               alarm->type == &alarm_types[ALARM_CONTROLLER_ISOLATED];
    if (subject->whole)
        return true;
    struct entity_names names;
    entity_names_read(&names, alarm->entity);
    return names.host[0] ? index_find(subject->hosts, names.host) != NULL
                         : !strstr(alarm->entity, ".resource=");
}

/* Returns how many have the severity, listed or not. */
static size_t add_alarms(json_t *list, const struct index *alarms, enum severity severity,
                         const struct why_subject *subject)
{
    size_t count = 0;
    INDEX_FOREACH(const struct alarm, alarm, alarms) {
        if (alarm->severity != severity || !concerns(alarm, subject))
            continue;
        count++;
        if (json_array_size(list) == WHY_ALARMS_MAX)
            continue;
        json_t *view = alarm_json(alarm);
        json_put(view, "sentences", why_text_of_alarm(alarm, subject->now.wall_ms));
        json_array_append_new(list, view);
    }
    return count;
}

static void put_alarms(json_t *why, const struct why_subject *subject)
{
    json_t *list = json_array();
    size_t total = 0;
    for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++) {
        total += add_alarms(list, core_own_alarms(subject->core), severity, subject);
        total += add_alarms(list, &subject->subcloud->health.alarms, severity, subject);
    }
    json_put(why, "alarms", list);
    json_put_int(why, "alarms_total", (int64_t)total);
}

/* Returns whether the step, which may be NULL, has the state. */
static bool add_step(json_t *list, const struct step *step, enum step_state state,
                     const struct why_subject *subject)
{
    if (!step || step->state != state)
        return false;
    if (json_array_size(list) >= WHY_STEPS_MAX)
        return true;
    json_t *view = step_json(subject->core, step, subject->for_admin);
    json_put_text(view, "rollout", rollout_id(step->lane->rollout));
    json_put_text(view, "rollout_state", rollout_state_names[step->lane->rollout->state]);
    json_array_append_new(list, view);
    return true;
}

/* Returns how many have the state, listed or not. */
static size_t add_steps(json_t *list, const struct rollout *rollout, enum step_state state,
                        const struct why_subject *subject)
{
    const struct subcloud *subcloud = subject->subcloud;
    if (subject->whole && subcloud_is_polled(subcloud))
        return add_step(list, rollout_step(rollout, &subcloud->target), state, subject);
    size_t count = 0;
    INDEX_FOREACH(const struct host, host, subject->hosts)
        count += add_step(list, rollout_step(rollout, &host->target), state, subject);
    return count;
}

/* Whether the rollout's steps in this state still bear on their hosts. Failures count until the
 * rollout is retried or aborted, as its alarm does. An abort stops nothing that is under way. */
static bool still_matters(const struct rollout *rollout, enum step_state state)
{
    if (state == STEP_FAILED || state == STEP_UNDONE)
        return rollout_has_open_failures(rollout);
    return state == STEP_RUNNING || state == STEP_SOAKING || rollout->state != ROLLOUT_ABORTED;
}

static void put_steps(json_t *why, const struct why_subject *subject)
{
    static const enum step_state worst_first[] = {STEP_FAILED,  STEP_UNDONE,   STEP_RUNNING,
                                                  STEP_SOAKING, STEP_DEFERRED, STEP_PENDING};
    json_t *list = json_array();
    size_t total = 0;
    for (size_t i = 0; i < ARRAY_LEN(worst_first); i++) {
        INDEX_FOREACH(const struct rollout, rollout, core_rollouts(subject->core)) {
            if (rollout->counts[worst_first[i]] > 0 && still_matters(rollout, worst_first[i]))
                total += add_steps(list, rollout, worst_first[i], subject);
        }
    }
    json_put(why, "steps", list);
    json_put_int(why, "steps_total", (int64_t)total);
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    const struct fleet *fleet = core_fleet(request->core);
    const struct subcloud *subcloud = fleet_subcloud(fleet, request->names[0], err);
    if (!subcloud)
        return -1;
    const char *name = json_get_text(request->query, "host");
    const struct host *host = name ? fleet_host(fleet, subcloud->name, name, err) : NULL;
    if (name && !host)
        return -1;

    struct index only = INDEX_OF_ONE(host);
    struct why_subject subject = {
        .core = request->core,
        .subcloud = subcloud,
        .hosts = host ? &only : &subcloud->hosts,
        .whole = !host,
        .for_admin = request->role == ROLE_ADMIN,
        .now = clock_now(),
    };
    json_t *why = json_object();
    json_put_text(why, "subcloud", subcloud->name);
    json_put_text(why, "host", host ? host->name : NULL);
    json_put_text(why, "availability", online_names[subcloud->health.online]);
    json_put_text(why, "sync", status_names[host ? host_sync(host) : subcloud->sync]);
    json_put(why, "summary",
             host ? why_text_of_host(request->core, host, subject.now.wall_ms)
                  : why_text_of_subcloud(subcloud, subject.now.wall_ms));
    json_put(why, "details", json_incref(subcloud_poll_details(subcloud)));
    put_hosts(why, &subject);
    put_alarms(why, &subject);
    put_audits(why, &subject);
    put_steps(why, &subject);
    return answer_with(out, why);
}

static const struct field query[] = {{.name = "host", .type = FIELD_TEXT}, {0}};

const struct route why_routes[] = {
    {"GET", "/api/v1/subclouds/{subcloud}/why", ROLE_READER, .query = query, .answer = show},
    {0},
};
