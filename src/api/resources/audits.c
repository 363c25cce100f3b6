/* Audits on request. A ticket is EPOCH-NUMBER: a place in this run's sequence of probes. Nothing
 * is kept for it, so whoever asks for progress repeats the checks and the selector. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/frame/input.h"
#include "api/frame/slice.h"
#include "api/frame/view.h"
#include "api/resources/routes.h"
#include "sys/clock.h"

#define AWAITED_NAMED_MAX 10

struct survey {
    struct core *core;
    const struct selector *selector;
    json_t *checks; /* Their names, as keys; empty for all. */
    void (*visit)(struct survey *survey, struct audit *audit);

    struct instant now;
    uint64_t ticket;
    size_t waiting, answered, unreachable;
    size_t statuses[STATUS_COUNT];
    json_t *awaited;
};

static void survey_free(void *context)
{
    struct survey *survey = context;
    json_decref(survey->checks);
    json_decref(survey->awaited);
    free(survey);
}

static struct survey *survey_begin(struct request *request,
                                   void (*visit)(struct survey *survey, struct audit *audit))
{
    struct survey *survey = NEW(struct survey);
    *survey = (struct survey){.core = request->core,
                              .selector = request->selector,
                              .checks = json_object(),
                              .visit = visit,
                              .ticket = request->core->last_request,
                              .awaited = json_array()};
    return request_keep(request, survey, survey_free);
}

static int survey_add_check(struct survey *survey, const char *name, struct error *err)
{
    if (!fleet_check(&survey->core->fleet, name, err))
        return -1;
    json_put_flag(survey->checks, name, true);
    return 0;
}

static void survey_audits(struct survey *survey, const struct index *audits)
{
    INDEX_FOREACH(struct audit, audit, audits) {
        if (json_object_size(survey->checks) == 0 || json_object_get(survey->checks, audit->name))
            survey->visit(survey, audit);
    }
}

static void survey_subcloud(void *context, struct subcloud *subcloud)
{
    struct survey *survey = context;
    struct target itself = fleet_target(subcloud, NULL);
    if (subcloud->audits.count > 0 && selector_matches(survey->selector, &itself))
        survey_audits(survey, &subcloud->audits);
    INDEX_FOREACH(struct host, host, &subcloud->hosts) {
        if (host_is_selected(host, survey->selector))
            survey_audits(survey, &host->audits);
    }
}

static void request_audit(struct survey *survey, struct audit *audit)
{
    if (!audit_is_possible(audit)) {
        survey->unreachable++;
        return;
    }
    /* The first ticket is the earliest, so it holds for them all. */
    uint64_t ticket = audit_request(survey->core, audit, survey->now);
    if (survey->waiting++ == 0)
        survey->ticket = ticket;
}

static int begin_requests(struct request *request, struct error *err)
{
    if (selector_parse(json_get_text(request->body, "select"), &request->selector, err) < 0)
        return error_within(err, "select");
    struct survey *survey = survey_begin(request, request_audit);
    json_t *checks = json_object_get(request->body, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        if (survey_add_check(survey, json_string_value(json_array_get(checks, i)), err) < 0)
            return -1;
    }
    return 0;
}

static int start(struct request *request, struct buf *out, struct error *err)
{
    if (!request->progress && begin_requests(request, err) < 0)
        return -1;
    struct survey *survey = request->progress;
    survey->now = clock_now();
    if (!slice_walk_fleet(request, survey_subcloud, survey))
        return ANSWER_UNFINISHED;
    if (survey->waiting + survey->unreachable == 0)
        return error_as(err, ERROR_NOT_FOUND, "nothing to audit: %s to %s",
                        json_object_size(survey->checks) ? "none of these checks applies"
                                                         : "no check applies",
                        survey->selector ? "what the selector matches" : "any host or subcloud");

    json_t *reply = json_object();
    json_put(reply, "ticket",
             json_sprintf("%" PRIu64 "-%" PRIu64, survey->core->epoch, survey->ticket));
    json_put_int(reply, "requested", (int64_t)survey->waiting);
    json_put_int(reply, "unreachable", (int64_t)survey->unreachable);
    return answer_with(out, reply);
}

static int read_ticket(struct survey *survey, char *text, struct error *err)
{
    int64_t epoch, number;
    const char *first = strsep(&text, "-");
    if (!text || text_to_count(first, 0, INT64_MAX, &epoch, err) < 0 ||
        text_to_count(text, 0, INT64_MAX, &number, err) < 0)
        return error_as(err, ERROR_NOT_FOUND, "no such ticket; POST /api/v1/audits gives one");
    if ((uint64_t)epoch != survey->core->epoch)
        return error_as(err, ERROR_CONFLICT,
                        "the controller has restarted since it gave this ticket; ask for the "
                        "audit again");
    survey->ticket = (uint64_t)number;
    return 0;
}

static int read_check_names(struct survey *survey, const char *joined, struct error *err)
{
    char *names = xstrdup(joined), *rest = names;
    int rc = 0;
    while (rc == 0 && rest && *rest)
        rc = survey_add_check(survey, strsep(&rest, ","), err);
    free(names);
    return rc;
}

static void count_waiting(struct survey *survey, const struct audit *audit)
{
    if (survey->waiting++ >= AWAITED_NAMED_MAX)
        return;
    json_t *view = json_object();
    json_put_text(view, "subcloud", audit->subcloud->name);
    json_put_text(view, "host", audit->host ? audit->host->name : NULL);
    json_put_text(view, "check", audit->name);
    json_array_append_new(survey->awaited, view);
}

static void count_audit(struct survey *survey, struct audit *audit)
{
    survey->statuses[audit->status]++;
    if (audit_is_answered(audit, survey->ticket))
        survey->answered++;
    else if (audit_is_possible(audit))
        count_waiting(survey, audit);
    else
        survey->unreachable++;
}

static int show_progress(struct request *request, struct buf *out, struct error *err)
{
    struct survey *survey = request->progress;
    if (!survey) {
        survey = survey_begin(request, count_audit);
        if (read_ticket(survey, request->names[0], err) < 0 ||
            read_check_names(survey, json_get_text(request->query, "check"), err) < 0)
            return -1;
    }
    if (!slice_walk_fleet(request, survey_subcloud, survey))
        return ANSWER_UNFINISHED;

    static const char *const names[] = {"waiting", "answered", "unreachable", NULL};
    json_t *view =
        view_counts(names, (size_t[]){survey->waiting, survey->answered, survey->unreachable});
    json_put(view, "sync", view_counts(status_names, survey->statuses));
    json_put(view, "waiting_for", json_incref(survey->awaited));
    return answer_with(out, view);
}

static const struct field start_keys[] = {
    SELECT_PARAMETER,
    {.name = "checks", .type = FIELD_LIST},
    {0},
};

static const struct field progress_query[] = {
    SELECT_PARAMETER,
    {.name = "check", .type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY},
    {0},
};

const struct route audit_routes[] = {
    {"POST", "/api/v1/audits", ROLE_ADMIN, .body = BODY_SMALL, .keys = start_keys, .answer = start,
     .status = 202},
    {"GET", "/api/v1/audits/{ticket}", ROLE_READER, .query = progress_query,
     .answer = show_progress},
    {0},
};
