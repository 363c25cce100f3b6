/* Audits on request. A ticket is EPOCH-NUMBER: a place in this run's sequence of probes. Nothing
 * is kept for it, so whoever asks for progress repeats the checks and the selector. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/frame/input.h"
#include "api/frame/view.h"
#include "api/frame/walk.h"
#include "api/resources/routes.h"
#include "sys/clock.h"

/* Progress is polled often, so it names only a few of the awaited audits, and counts the rest. */
#define AWAITED_NAMED_MAX 10

/* A pass over the audits that a request is about, to start them or to count them. */
struct audit_walk {
    struct core *core;
    const struct selector *selector;
    json_t *checks; /* Their names, as keys; empty for all. */
    void (*visit)(struct audit_walk *walk, const struct audit *audit);

    struct instant now;
    uint64_t ticket;
    size_t waiting, answered, unreachable;
    size_t statuses[STATUS_COUNT];
    json_t *awaited;
};

static void walk_free(void *context)
{
    struct audit_walk *walk = context;
    json_decref(walk->checks);
    json_decref(walk->awaited);
    free(walk);
}

static struct audit_walk *walk_begin(struct request *request,
                                     void (*visit)(struct audit_walk *walk,
                                                   const struct audit *audit))
{
    struct audit_walk *walk = NEW(struct audit_walk);
    *walk = (struct audit_walk){.core = request->core,
                                .selector = request->selector,
                                .checks = json_object(),
                                .visit = visit,
                                .ticket = core_audit_ticket(request->core),
                                .awaited = json_array()};
    return request_keep(request, walk, walk_free);
}

static int walk_add_check(struct audit_walk *walk, const char *name, struct error *err)
{
    if (!fleet_check(core_fleet(walk->core), name, err))
        return -1;
    json_put_flag(walk->checks, name, true);
    return 0;
}

static void visit_audits(struct audit_walk *walk, const struct index *audits)
{
    if (json_object_size(walk->checks) == 0) {
        INDEX_FOREACH(const struct audit, audit, audits)
            walk->visit(walk, audit);
    }
    const char *check;
    json_t *unused;
    json_object_foreach(walk->checks, check, unused) {
        const struct audit *audit = index_find(audits, check);
        if (audit)
            walk->visit(walk, audit);
    }
}

static enum walk_next walk_target(void *context, const void *item, const void *part)
{
    struct audit_walk *walk = context;
    const struct subcloud *subcloud = item;
    const struct host *host = part;
    const struct index *audits = host ? &host->target.audits : &subcloud->target.audits;
    if (audits->count == 0)
        return WALK_ON;
    if (walk->selector) {
        struct target_info target = fleet_target_info(subcloud, host);
        if (!selector_matches(walk->selector, &target))
            return WALK_ON;
    }
    visit_audits(walk, audits);
    return WALK_ON;
}

static void request_audit(struct audit_walk *walk, const struct audit *audit)
{
    if (!audit_is_possible(audit)) {
        walk->unreachable++;
        return;
    }
    /* The first ticket is the earliest, so it holds for them all. */
    uint64_t ticket = audit_request(walk->core, audit, walk->now);
    if (walk->waiting++ == 0)
        walk->ticket = ticket;
}

static int begin_requests(struct request *request, struct error *err)
{
    if (selector_parse(json_get_text(request->body, "select"), &request->selector, err) < 0)
        return error_within(err, "select");
    struct audit_walk *walk = walk_begin(request, request_audit);
    json_t *checks = json_object_get(request->body, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        if (walk_add_check(walk, json_string_value(json_array_get(checks, i)), err) < 0)
            return -1;
    }
    return 0;
}

static int start(struct request *request, struct buf *out, struct error *err)
{
    if (!request->progress && begin_requests(request, err) < 0)
        return -1;
    struct audit_walk *walk = request->progress;
    walk->now = clock_now();
    if (!walk_advance(request, walk_of_targets(request, walk_target, walk)))
        return ANSWER_UNFINISHED;
    if (walk->waiting + walk->unreachable == 0)
        return error_as(err, ERROR_NOT_FOUND, "nothing to audit: %s to %s",
                        json_object_size(walk->checks) ? "none of these checks applies"
                                                       : "no check applies",
                        walk->selector ? "what the selector matches" : "any host or subcloud");

    json_t *reply = json_object();
    json_put(reply, "ticket",
             json_sprintf("%" PRIu64 "-%" PRIu64, core_epoch(walk->core), walk->ticket));
    json_put_int(reply, "requested", (int64_t)walk->waiting);
    json_put_int(reply, "unreachable", (int64_t)walk->unreachable);
    return answer_with(out, reply);
}

static int read_ticket(struct audit_walk *walk, char *text, struct error *err)
{
    int64_t epoch, number;
    const char *first = strsep(&text, "-");
    if (!text || text_to_count(first, 0, INT64_MAX, &epoch, err) < 0 ||
        text_to_count(text, 0, INT64_MAX, &number, err) < 0)
        return error_as(err, ERROR_NOT_FOUND, "no such ticket; POST /api/v1/audits gives one");
    if ((uint64_t)epoch != core_epoch(walk->core))
        return error_as(err, ERROR_CONFLICT,
                        "the controller has restarted since it gave this ticket; ask for the "
                        "audit again");
    walk->ticket = (uint64_t)number;
    return 0;
}

static int read_check_names(struct audit_walk *walk, const char *joined, struct error *err)
{
    char *names = xstrdup(joined), *rest = names;
    int rc = 0;
    while (rc == 0 && rest && *rest)
        rc = walk_add_check(walk, strsep(&rest, ","), err);
    free(names);
    return rc;
}

static void count_waiting(struct audit_walk *walk, const struct audit *audit)
{
    if (walk->waiting++ >= AWAITED_NAMED_MAX)
        return;
    json_t *view = json_object();
    json_put_text(view, "subcloud", audit->subcloud->name);
    json_put_text(view, "host", audit->host ? audit->host->name : NULL);
    json_put_text(view, "check", audit->name);
    json_array_append_new(walk->awaited, view);
}

static void count_audit(struct audit_walk *walk, const struct audit *audit)
{
    walk->statuses[audit->status]++;
    if (audit_is_answered(audit, walk->ticket))
        walk->answered++;
    else if (audit_is_possible(audit))
        count_waiting(walk, audit);
    else
        walk->unreachable++;
}

static int show_progress(struct request *request, struct buf *out, struct error *err)
{
    struct audit_walk *walk = request->progress;
    if (!walk) {
        walk = walk_begin(request, count_audit);
        if (read_ticket(walk, request->names[0], err) < 0 ||
            read_check_names(walk, json_get_text(request->query, "check"), err) < 0)
            return -1;
    }
    if (!walk_advance(request, walk_of_targets(request, walk_target, walk)))
        return ANSWER_UNFINISHED;

    static const char *const names[] = {"waiting", "answered", "unreachable", NULL};
    json_t *view = view_counts(names, (size_t[]){walk->waiting, walk->answered, walk->unreachable});
    json_put(view, "sync", view_counts(status_names, walk->statuses));
    json_put(view, "waiting_for", json_incref(walk->awaited));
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
