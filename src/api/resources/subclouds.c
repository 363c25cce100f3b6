/* Listing, adding, changing and deleting subclouds. */
#include <stdio.h>
#include <string.h>

#include "api/frame/input.h"
#include "api/frame/page.h"
#include "api/frame/slice.h"
#include "api/frame/view.h"
#include "api/resources/routes.h"
#include "core/plan.h"
#include "sys/clock.h"

/* The view of a subcloud with fewer audits is made in one slice, so all of it is of one moment. */
#define AUDITS_IN_ONE_SLICE 10000

static json_t *view_rollup(const struct subcloud *subcloud, const struct rollup *rollup,
                           struct instant now)
{
    const struct audit *witness = rollup_deciding_audit(subcloud, rollup);
    struct explanation explanation;
    audit_explain(witness, now, &explanation);

    struct buf reason = {0};
    if (witness->host)
        buf_printf(&reason, "%s: ", witness->host->name);
    buf_add_text(&reason, explanation.reason);
    size_t others = rollup->audits[rollup->status] - 1;
    if (others > 0)
        buf_printf(&reason, " (and %s)", count_of(others, "other host").text);

    json_t *view = view_audit(witness, &explanation);
    json_put_text(view, "status", status_names[rollup->status]); /* As filters and counts see it. */
    json_put_text(view, "reason", buf_text(&reason));
    buf_fini(&reason);
    return view;
}

/* Each check may take a look at every host. So this returns NULL if the slice is over first, and
 * request->report then keeps the checks so far. */
static json_t *view_rollups(const struct subcloud *subcloud, struct request *request)
{
    if (!text_equal(json_get_text(request->report, "subcloud"), subcloud->name)) {
        json_decref(request->report);
        request->report = json_pack("{ss s{}}", "subcloud", subcloud->name, "checks");
    }
    const struct index *rollups = &subcloud->rollups;
    json_t *checks = json_object_get(request->report, "checks");
    bool may_pause = rollups->count * subcloud->hosts.count >= AUDITS_IN_ONE_SLICE;
    struct instant now = clock_now();
    for (size_t i = index_after(rollups, json_get_text_or(request->report, "last", ""));
         i < rollups->count; i++) {
        const struct rollup *rollup = index_at(rollups, i);
        json_put(checks, rollup->name, view_rollup(subcloud, rollup, now));
        if (may_pause && slice_is_over(request)) {
            json_put_text(request->report, "last", rollup->name);
            return NULL;
        }
    }
    json_incref(checks);
    json_set_ref(&request->report, NULL);
    return checks;
}

/* NULL as for view_rollups(). */
static json_t *view_subcloud(const void *item, struct request *request)
{
    const struct subcloud *subcloud = item;
    json_t *checks = view_rollups(subcloud, request);
    if (!checks)
        return NULL;

    json_t *view = json_object();
    json_put_text(view, "name", subcloud->name);
    json_put_text(view, "group", subcloud->group->name);
    json_put_text(view, "access", access_names[subcloud->spec.access]);
    json_put_text(view, "management", management_names[subcloud->spec.management]);
    json_put_text(view, "address", subcloud->spec.address);
    json_put_text(view, "credentials", json_get_text(subcloud->spec.json, "credentials"));
    json_put_text(view, "issuer", starlingx_issuer(&subcloud->spec));
    json_t *port = json_object_get(subcloud->spec.json, "port");
    json_put(view, "port", port ? json_incref(port) : json_null());
    json_put_text(view, "region", json_get_text(subcloud->spec.json, "region"));
    json_put_text(view, "timezone", subcloud->spec.timezone);
    json_put_text(view, "description", json_get_text(subcloud->spec.json, "description"));
    json_put(view, "labels", view_labels(subcloud->spec.labels));
    if (request->role == ROLE_ADMIN)
        json_put(view, "vars", view_labels(subcloud->spec.vars));
    json_put_text(view, "availability", online_names[subcloud->health.online]);
    json_put_text(view, "sync", status_names[subcloud->sync]);
    json_put_text(view, "state", subcloud_state_names[subcloud_state(subcloud)]);
    json_put_int(view, "hosts", (int64_t)subcloud->hosts.count);
    json_put(view, "details", json_incref(subcloud_poll_details(subcloud)));
    json_put(view, "checks", checks);
    return view;
}

/* NULL and -1 let everything through. */
struct subcloud_filter {
    const struct selector *selector;
    const char *name_part, *group, *check, *reason;
    int online, management, sync, status, state;
};

static bool check_matches(const struct subcloud *subcloud, const struct subcloud_filter *filter)
{
    const struct rollup *rollup = index_find(&subcloud->rollups, filter->check);
    if (!rollup || !input_allows(filter->status, rollup->status))
        return false;
    if (!filter->reason)
        return true;
    struct explanation explanation;
    audit_explain(rollup_deciding_audit(subcloud, rollup), clock_now(), &explanation);
    return text_equal(explanation.reason, filter->reason);
}

static bool matches(const void *item, const void *argument)
{
    const struct subcloud *subcloud = item;
    const struct subcloud_filter *filter = argument;
    return input_allows(filter->sync, subcloud->sync) &&
           input_allows(filter->online, subcloud->health.online) &&
           input_allows(filter->management, subcloud->spec.management) &&
           (filter->state < 0 || filter->state == (int)subcloud_state(subcloud)) &&
           (!filter->group || text_equal(subcloud->group->name, filter->group)) &&
           (!filter->name_part || strcasestr(subcloud->name, filter->name_part)) &&
           (!filter->check || check_matches(subcloud, filter)) &&
           (!filter->selector || subcloud_is_selected(subcloud, filter->selector));
}

static const struct field list_query[] = {
    SELECT_PARAMETER,
    {.name = "q", .type = FIELD_TEXT, .flags = FIELD_MAY_BE_EMPTY},
    {.name = "group", .type = FIELD_TEXT},
    {.name = "availability", .type = FIELD_WORD, .words = online_names},
    {.name = "management", .type = FIELD_WORD, .words = management_names},
    {.name = "sync", .type = FIELD_WORD, .words = status_names},
    {.name = "check", .type = FIELD_TEXT},
    {.name = "status", .type = FIELD_WORD, .words = status_names},
    {.name = "reason", .type = FIELD_TEXT},
    {.name = "state", .type = FIELD_WORD, .words = subcloud_state_names},
    {.name = "sort",
     .type = FIELD_WORD,
     .words = (const char *const[]){"name", "state", "group", NULL}},
    {0},
};

struct subcloud_ranking {
    struct request *request;
    const struct subcloud_filter *filter;
    bool by_state; /* Worst first. Otherwise it is by group. */
};

/* A key is "RANK,NAME". The comma sorts before all that a name may hold, so the group "eu" comes
 * before "eu-west". */
static enum walk_next rank_subcloud(void *context, const void *item, const void *part)
{
    (void)part;
    static const char *const state_ranks[] = {"0", "1", "2", "3", "4", "5"};
    const struct subcloud_ranking *ranking = context;
    const struct subcloud *subcloud = item;
    if (!matches(subcloud, ranking->filter))
        return WALK_ON;
    char key[2 * (NAME_LENGTH_MAX + 1)];
    snprintf(key, sizeof(key), "%s,%s",
             ranking->by_state ? state_ranks[subcloud_state(subcloud)] : subcloud->group->name,
             subcloud->name);
    page_rank(ranking->request, key);
    return WALK_ON;
}

static const void *find_ranked(const char *key, const struct request *request)
{
    return index_find(&core_fleet(request->core)->subclouds, strchr(key, ',') + 1);
}

static int list(struct request *request, struct buf *out, struct error *err)
{
    const struct fleet *fleet = core_fleet(request->core);
    const json_t *query = request->query;
    struct subcloud_filter filter = {
        .selector = request->selector,
        .name_part = json_get_text(query, "q"),
        .group = json_get_text(query, "group"),
        .check = json_get_text(query, "check"),
        .online = input_choice(query, "availability", online_names),
        .management = input_choice(query, "management", management_names),
        .sync = input_choice(query, "sync", status_names),
        .status = input_choice(query, "status", status_names),
        .reason = json_get_text(query, "reason"),
        .state = input_choice(query, "state", subcloud_state_names),
    };
    if (filter.status >= 0 && !filter.check)
        return error_invalid(err, "\"status\" needs \"check\"; for all checks together, use "
                                  "\"sync\"");
    if (filter.reason && !filter.check)
        return error_invalid(err, "\"reason\" needs \"check\"");
    if ((filter.group && !fleet_group(fleet, filter.group, err)) ||
        (filter.check && !fleet_check(fleet, filter.check, err)))
        return -1;
    const char *sort = json_get_text_or(query, "sort", "name");
    struct page_source listing = {&fleet->subclouds, matches, &filter, .view = view_subcloud};
    if (text_equal(sort, "name"))
        return page_list(request, &listing, out);
    struct subcloud_ranking ranking = {request, &filter, text_equal(sort, "state")};
    listing.find = find_ranked;
    listing.key_separator = ',';
    return page_list_sorted(request, walk_of_subclouds(request, rank_subcloud, &ranking), &listing,
                            out);
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    const struct subcloud *subcloud =
        fleet_subcloud(core_fleet(request->core), request->names[0], err);
    if (!subcloud)
        return -1;
    json_t *view = view_subcloud(subcloud, request);
    return view ? answer_with(out, view) : ANSWER_UNFINISHED;
}

/* Move the name from the body to where the other routes have it. */
static int take_name(struct request *request, struct error *err)
{
    request->names[0] = xstrdup(json_get_text(request->body, "name"));
    if (!request->names[0])
        return error_invalid(err, "the key \"name\" is missing, or is not text");
    json_object_del(request->body, "name");
    return 0;
}

static int plan_add(struct request *request, const struct core *core, struct change *change,
                    struct error *err)
{
    return plan_subcloud_add(core, request->names[0], request->body, change, err);
}

static int plan_update(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    return plan_subcloud_update(core, request->names[0], request->body, change, err);
}

static int plan_delete(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    return plan_subcloud_delete(core, request->names[0], change, err);
}

const struct route subcloud_routes[] = {
    {"GET", "/api/v1/subclouds", ROLE_READER, .query = list_query, .paged = true, .answer = list},
    {"POST", "/api/v1/subclouds", ROLE_ADMIN, .body = BODY_SMALL, .prepare = take_name,
     .plan = plan_add, .answer = show, .status = 201},
    {"GET", "/api/v1/subclouds/{subcloud}", ROLE_READER, .answer = show},
    {"PATCH", "/api/v1/subclouds/{subcloud}", ROLE_ADMIN, .body = BODY_SMALL, .plan = plan_update,
     .answer = show},
    {"DELETE", "/api/v1/subclouds/{subcloud}", ROLE_ADMIN, .plan = plan_delete,
     .answer = answer_deleted},
    {0},
};
