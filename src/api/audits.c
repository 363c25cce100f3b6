/* Audits on request. A ticket is EPOCH-NUMBER: a place in this run's sequence of probes. Nothing
 * is kept for it, so whoever asks for progress repeats the checks and the selector. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/input.h"
#include "api/request.h"
#include "api/view.h"
#include "sys/clock.h"

#define AWAITED_NAMED_MAX 10

struct sweep {
    struct core *core;
    const struct selector *selector;
    struct index checks; /* Empty for all. */
    void (*visit)(struct sweep *sweep, struct audit *audit);

    struct instant now;
    uint64_t ticket;
    size_t waiting, answered, unreachable;
    size_t statuses[STATUS_COUNT];
    json_t *awaited;
};

static int sweep_add_check(struct sweep *sweep, const char *name, struct error *err)
{
    struct check *check = fleet_check(&sweep->core->fleet, name, err);
    if (check && !index_find(&sweep->checks, name))
        index_add(&sweep->checks, check);
    return check ? 0 : -1;
}

static void sweep_audits(struct sweep *sweep, const struct index *audits)
{
    INDEX_FOREACH(struct audit, audit, audits) {
        if (sweep->checks.count == 0 || index_find(&sweep->checks, audit->name))
            sweep->visit(sweep, audit);
    }
}

static void sweep_fleet(struct sweep *sweep)
{
    INDEX_FOREACH(struct subcloud, subcloud, &sweep->core->fleet.subclouds) {
        struct target itself = fleet_target(subcloud, NULL);
        if (subcloud->audits.count > 0 && selector_matches(sweep->selector, &itself))
            sweep_audits(sweep, &subcloud->audits);
        INDEX_FOREACH(struct host, host, &subcloud->hosts) {
            if (host_is_selected(host, sweep->selector))
                sweep_audits(sweep, &host->audits);
        }
    }
}

static void request_audit(struct sweep *sweep, struct audit *audit)
{
    if (!audit_is_possible(audit)) {
        sweep->unreachable++;
        return;
    }
    /* The first ticket is the earliest, so it holds for them all. */
    uint64_t ticket = audit_request(sweep->core, audit, sweep->now);
    if (sweep->waiting++ == 0)
        sweep->ticket = ticket;
}

static int request_all(struct sweep *sweep, json_t *checks, struct buf *out, struct error *err)
{
    for (size_t i = 0; i < json_array_size(checks); i++) {
        if (sweep_add_check(sweep, json_string_value(json_array_get(checks, i)), err) < 0)
            return -1;
    }
    sweep_fleet(sweep);
    if (sweep->waiting + sweep->unreachable == 0)
        return error_as(err, ERROR_NOT_FOUND, "nothing to audit: %s to %s",
                        sweep->checks.count ? "none of these checks applies" : "no check applies",
                        sweep->selector ? "what the selector matches" : "any host or subcloud");

    json_t *reply = json_object();
    json_put(reply, "ticket",
             json_sprintf("%" PRIu64 "-%" PRIu64, sweep->core->epoch, sweep->ticket));
    json_put_int(reply, "requested", (int64_t)sweep->waiting);
    json_put_int(reply, "unreachable", (int64_t)sweep->unreachable);
    return answer_with(out, reply);
}

static int start(struct request *request, struct buf *out, struct error *err)
{
    if (selector_parse(json_get_text(request->body, "select"), &request->selector, err) < 0)
        return error_within(err, "select");
    struct sweep sweep = {
        .core = request->core,
        .selector = request->selector,
        .visit = request_audit,
        .now = clock_now(),
        .ticket = request->core->last_request,
    };
    int rc = request_all(&sweep, json_object_get(request->body, "checks"), out, err);
    index_fini(&sweep.checks);
    return rc;
}

static int read_ticket(struct sweep *sweep, char *text, struct error *err)
{
    int64_t epoch, number;
    const char *first = strsep(&text, "-");
    if (!text || text_to_count(first, 0, INT64_MAX, &epoch, err) < 0 ||
        text_to_count(text, 0, INT64_MAX, &number, err) < 0)
        return error_as(err, ERROR_NOT_FOUND, "no such ticket; POST /api/v1/audits gives one");
    if ((uint64_t)epoch != sweep->core->epoch)
        return error_as(err, ERROR_CONFLICT,
                        "the controller has restarted since it gave this ticket; ask for the "
                        "audit again");
    sweep->ticket = (uint64_t)number;
    return 0;
}

static int read_check_names(struct sweep *sweep, const char *joined, struct error *err)
{
    char *names = xstrdup(joined), *rest = names;
    int rc = 0;
    while (rc == 0 && rest && *rest)
        rc = sweep_add_check(sweep, strsep(&rest, ","), err);
    free(names);
    return rc;
}

static void count_waiting(struct sweep *sweep, const struct audit *audit)
{
    if (sweep->waiting++ >= AWAITED_NAMED_MAX)
        return;
    json_t *view = json_object();
    json_put_text(view, "subcloud", audit->subcloud->name);
    json_put_text(view, "host", audit->host ? audit->host->name : NULL);
    json_put_text(view, "check", audit->name);
    json_array_append_new(sweep->awaited, view);
}

static void count_audit(struct sweep *sweep, struct audit *audit)
{
    sweep->statuses[audit->status]++;
    if (audit_is_answered(audit, sweep->ticket))
        sweep->answered++;
    else if (audit_is_possible(audit))
        count_waiting(sweep, audit);
    else
        sweep->unreachable++;
}

static json_t *view_progress(struct sweep *sweep)
{
    static const char *const names[] = {"waiting", "answered", "unreachable", NULL};
    sweep->awaited = json_array();
    sweep_fleet(sweep);
    json_t *view =
        view_counts(names, (size_t[]){sweep->waiting, sweep->answered, sweep->unreachable});
    json_put(view, "sync", view_counts(status_names, sweep->statuses));
    json_put(view, "waiting_for", sweep->awaited);
    return view;
}

static int show_progress(struct request *request, struct buf *out, struct error *err)
{
    struct sweep sweep = {
        .core = request->core,
        .selector = request->selector,
        .visit = count_audit,
    };
    int rc = -1;
    if (read_ticket(&sweep, request->names[0], err) == 0 &&
        read_check_names(&sweep, json_get_text(request->query, "check"), err) == 0)
        rc = answer_with(out, view_progress(&sweep));
    index_fini(&sweep.checks);
    return rc;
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
