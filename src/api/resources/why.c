/* Why a subcloud, or one of its hosts, is in the state that it is: the worst first. */
#include <stdlib.h>

#include "api/frame/scope.h"
#include "api/frame/view.h"
#include "api/frame/walk.h"
#include "api/resources/routes.h"
#include "api/resources/why_text.h"
#include "sys/clock.h"

/* The reply has no pages. Each list shows the worst items up to its bound, and counts the rest. */
#define WHY_HOSTS_MAX 100
#define WHY_ALARMS_MAX 100
#define WHY_AUDITS_MAX 200
#define WHY_STEPS_MAX 100

/* The worst of the items that are offered to it, and among equals the first. */
struct worst_items {
    json_t *views;
    size_t of_rank[STEP_STATE_COUNT]; /* How many have been offered. No list has more ranks. */
};

/* What the slices so far have found. */
struct why_findings {
    struct worst_items hosts, alarms, audits, steps;
    bool has_seen_hosts;
};

struct why_subject {
    const struct core *core;
    const struct subcloud *subcloud;
    const struct host *host; /* NULL for the whole subcloud. */
    bool for_admin;
    struct instant now;
    struct why_findings *found;
};

/* Count an item, where rank 0 is the worst, and return its place in the list. */
static size_t worst_offer(struct worst_items *worst, size_t rank)
{
    size_t place = worst->of_rank[rank]++;
    while (rank-- > 0)
        place += worst->of_rank[rank];
    return place;
}

static void worst_insert(struct worst_items *worst, size_t place, json_t *view, size_t count_max)
{
    json_array_insert_new(worst->views, place, view);
    json_array_remove(worst->views, count_max);
}

static void put_worst(json_t *why, const char *key, const char *total_key,
                      const struct worst_items *worst)
{
    size_t total = 0;
    for (size_t rank = 0; rank < ARRAY_LEN(worst->of_rank); rank++)
        total += worst->of_rank[rank];
    json_object_set(why, key, worst->views);
    json_put_int(why, total_key, (int64_t)total);
}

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

static void offer_audits(const struct index *audits, const struct why_subject *subject)
{
    static const size_t ranks[] = {
        [STATUS_OUT_OF_SYNC] = 0, [STATUS_UNKNOWN] = 1, [STATUS_IN_SYNC] = 2};
    struct worst_items *worst = &subject->found->audits;
    INDEX_FOREACH(const struct audit, audit, audits) {
        size_t place = worst_offer(worst, ranks[audit->status]);
        if (place < WHY_AUDITS_MAX)
            worst_insert(worst, place, explain(audit, subject), WHY_AUDITS_MAX);
    }
}

static enum walk_next offer_target(void *context, const void *item, const void *part)
{
    (void)item;
    static const size_t ranks[] = {[AVAILABILITY_FAILED] = 0,
                                   [AVAILABILITY_DEGRADED] = 1,
                                   [AVAILABILITY_OFFLINE] = 2,
                                   [AVAILABILITY_AVAILABLE] = 3};
    const struct why_subject *subject = context;
    const struct host *host = subject->host ? subject->host : part;
    offer_audits(host ? &host->target.audits : &subject->subcloud->target.audits, subject);
    size_t place = host ? worst_offer(&subject->found->hosts, ranks[host->health.availability])
                        : WHY_HOSTS_MAX;
    if (place < WHY_HOSTS_MAX)
        worst_insert(&subject->found->hosts, place,
                     view_host(subject->core, host, subject->for_admin), WHY_HOSTS_MAX);
    return subject->host ? WALK_STOP : WALK_ON;
}

/* A host is also concerned by its subcloud's own alarms and by the isolation that covers it. */
static bool concerns(const struct alarm *alarm, const struct why_subject *subject)
{
    if (!alarm->subcloud)
        return subject->subcloud->health.covered &&
               alarm->type == &alarm_types[ALARM_CONTROLLER_ISOLATED];
    if (!subject->host)
        return true;
    struct entity_names names;
    entity_names_read(&names, alarm->entity);
    return names.host[0] ? text_equal(names.host, subject->host->name)
                         : !strstr(alarm->entity, ".resource=");
}

static void offer_alarms(const struct index *alarms, const struct why_subject *subject)
{
    struct worst_items *worst = &subject->found->alarms;
    INDEX_FOREACH(const struct alarm, alarm, alarms) {
        size_t place =
            concerns(alarm, subject) ? worst_offer(worst, alarm->severity) : WHY_ALARMS_MAX;
        if (place >= WHY_ALARMS_MAX)
            continue;
        json_t *view = alarm_json(alarm);
        json_put(view, "sentences", why_text_of_alarm(alarm, subject->now.wall_ms));
        worst_insert(worst, place, view, WHY_ALARMS_MAX);
    }
}

/* Whether the rollout's steps in this state still bear on their hosts. Failures count until the
 * rollout is retried or aborted, as its alarm does. An abort stops nothing that is under way. */
static bool still_matters(const struct rollout *rollout, enum step_state state)
{
    if (state == STEP_COMPLETE || state == STEP_SKIPPED)
        return false;
    if (state == STEP_FAILED || state == STEP_UNDONE)
        return rollout_has_open_failures(rollout);
    return state == STEP_RUNNING || state == STEP_SOAKING || rollout->state != ROLLOUT_ABORTED;
}

/* `step` may be NULL. */
static void offer_step(const struct step *step, const struct why_subject *subject)
{
    static const size_t ranks[STEP_STATE_COUNT] = {
        [STEP_FAILED] = 0,  [STEP_UNDONE] = 1,   [STEP_RUNNING] = 2,
        [STEP_SOAKING] = 3, [STEP_DEFERRED] = 4, [STEP_PENDING] = 5};
    if (!step || !still_matters(step->lane->rollout, step->state))
        return;
    size_t place = worst_offer(&subject->found->steps, ranks[step->state]);
    if (place >= WHY_STEPS_MAX)
        return;
    json_t *view = step_json(subject->core, step, subject->for_admin);
    json_put_text(view, "rollout", rollout_id(step->lane->rollout));
    json_put_text(view, "rollout_state", rollout_state_names[step->lane->rollout->state]);
    worst_insert(&subject->found->steps, place, view, WHY_STEPS_MAX);
}

static bool any_step_matters(const struct rollout *rollout)
{
    for (enum step_state state = 0; state < STEP_STATE_COUNT; state++) {
        if (rollout->counts[state] > 0 && still_matters(rollout, state))
            return true;
    }
    return false;
}

static enum walk_next offer_steps(void *context, const void *rollout, const void *part)
{
    (void)part;
    const struct why_subject *subject = context;
    const struct subcloud *subcloud = subject->subcloud;
    if (subject->host) {
        offer_step(rollout_step(rollout, &subject->host->target), subject);
    } else if (subcloud_is_polled(subcloud)) {
        offer_step(rollout_step(rollout, &subcloud->target), subject);
    } else if (any_step_matters(rollout)) {
        INDEX_FOREACH(const struct host, host, &subcloud->hosts)
            offer_step(rollout_step(rollout, &host->target), subject);
    }
    return WALK_ON;
}

static void free_findings(void *context)
{
    struct why_findings *found = context;
    json_decref(found->hosts.views);
    json_decref(found->alarms.views);
    json_decref(found->audits.views);
    json_decref(found->steps.views);
    free(found);
}

static struct why_findings *findings_of(struct request *request)
{
    if (request->progress)
        return request->progress;
    struct why_findings *found = request_keep(request, NEW(struct why_findings), free_findings);
    *found = (struct why_findings){.hosts.views = json_array(),
                                   .alarms.views = json_array(),
                                   .audits.views = json_array(),
                                   .steps.views = json_array()};
    return found;
}

/* Returns whether all is found. */
static bool search(struct request *request, struct why_subject *subject)
{
    struct index one = INDEX_OF_ONE(subject->subcloud);
    struct walk targets = walk_of_targets(request, offer_target, subject);
    targets.index = &one;
    if (!subject->found->has_seen_hosts && !walk_advance(request, targets))
        return false;
    subject->found->has_seen_hosts = true;
    if (!walk_advance(request,
                      (struct walk){core_rollouts(subject->core), NULL, offer_steps, subject}))
        return false;
    offer_alarms(core_own_alarms(subject->core), subject);
    offer_alarms(&subject->subcloud->health.alarms, subject);
    return true;
}

static json_t *view_why(const struct why_subject *subject)
{
    const struct subcloud *subcloud = subject->subcloud;
    const struct host *host = subject->host;
    json_t *why = json_object();
    json_put_text(why, "subcloud", subcloud->name);
    json_put_text(why, "host", host ? host->name : NULL);
    json_put_text(why, "availability", online_names[subcloud->health.online]);
    json_put_text(why, "sync", status_names[host ? host_sync(host) : subcloud->sync]);
    json_put(why, "summary",
             host ? why_text_of_host(subject->core, host, subject->now.wall_ms)
                  : why_text_of_subcloud(subcloud, subject->now.wall_ms));
    json_put(why, "details", json_incref(subcloud_poll_details(subcloud)));
    put_worst(why, "hosts", "hosts_total", &subject->found->hosts);
    put_worst(why, "alarms", "alarms_total", &subject->found->alarms);
    put_worst(why, "audits", "audits_total", &subject->found->audits);
    put_worst(why, "steps", "steps_total", &subject->found->steps);
    return why;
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

    struct why_subject subject = {
        .core = request->core,
        .subcloud = subcloud,
        .host = host,
        .for_admin = request->role == ROLE_ADMIN,
        .now = clock_now(),
        .found = findings_of(request),
    };
    return search(request, &subject) ? answer_with(out, view_why(&subject)) : ANSWER_UNFINISHED;
}

static const struct field query[] = {{.name = "host", .type = FIELD_TEXT}, {0}};

const struct route why_routes[] = {
    {"GET", "/api/v1/subclouds/{subcloud}/why", ROLE_READER, .query = query, .answer = show},
    {0},
};
