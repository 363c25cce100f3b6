/* Active alarms, and the rules that suppress them. */
#include "api/frame/input.h"
#include "api/frame/page.h"
#include "api/frame/scope.h"
#include "api/resources/routes.h"
#include "core/plan.h"

struct alarm_filter {
    struct scope *scope;
    const struct alarm_type *by_id, *by_name;
    int severity;
    bool include_suppressed;
};

static bool matches(const void *item, const void *argument)
{
    const struct alarm *alarm = item;
    const struct alarm_filter *filter = argument;
    return (!alarm->suppressed || filter->include_suppressed) &&
           input_allows(filter->severity, alarm->severity) &&
           (!filter->by_id || filter->by_id == alarm->type) &&
           (!filter->by_name || filter->by_name == alarm->type) &&
           scope_includes(filter->scope, alarm->entity);
}

static json_t *view_alarm(const void *alarm, struct request *request)
{
    (void)request;
    return alarm_json(alarm);
}

static int read_type(const json_t *query, const char *key, const struct alarm_type **type,
                     struct error *err)
{
    const char *word = json_get_text(query, key);
    *type = word ? alarm_type_find(word, err) : NULL;
    return word && !*type ? -1 : 0;
}

static const struct field list_query[] = {
    SELECT_PARAMETER,
    {.name = "subcloud", .type = FIELD_TEXT},
    {.name = "severity", .type = FIELD_WORD, .words = severity_names},
    {.name = "id", .type = FIELD_TEXT},
    {.name = "name", .type = FIELD_TEXT},
    {.name = "include_suppressed", .type = FIELD_FLAG},
    {0},
};

static int list_alarms(struct request *request, struct buf *out, struct error *err)
{
    struct scope scope = scope_of(request);
    struct alarm_filter filter = {
        .scope = &scope,
        .severity = input_choice(request->query, "severity", severity_names),
        .include_suppressed = json_get_flag(request->query, "include_suppressed"),
    };
    if (read_type(request->query, "id", &filter.by_id, err) < 0 ||
        read_type(request->query, "name", &filter.by_name, err) < 0 ||
        (scope.subcloud && !fleet_subcloud(scope.fleet, scope.subcloud, err)))
        return -1;
    struct page_source listing = {&scope.fleet->alarms, matches, &filter, .view = view_alarm};
    return page_list(request, &listing, out);
}

static json_t *view_rule(const char *alarm, const char *entity)
{
    struct error unknown; /* A later release may have stored the rule. */
    const struct alarm_type *type = alarm_type_find(alarm, &unknown);
    json_t *view = json_object();
    json_put_text(view, "id", type ? type->id : alarm);
    json_put_text(view, "name", type ? type->name : NULL);
    json_put_text(view, "entity", entity);
    return view;
}

static json_t *view_suppression(const void *item, struct request *request)
{
    (void)request;
    const json_t *body = ((const struct entry *)item)->body;
    json_t *view = view_rule(json_get_text_or(body, "id", ""), json_get_text(body, "entity"));
    json_put_text(view, "created_at", json_get_text(body, "created_at"));
    return view;
}

static int list_suppressions(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct page_source listing = {&core_fleet(request->core)->suppressions,
                                  .view = view_suppression};
    return page_list(request, &listing, out);
}

static const struct field rule_query[] = {{.name = "entity", .type = FIELD_TEXT}, {0}};

static int plan_rule(struct request *request, const struct core *core, struct change *change,
                     struct error *err)
{
    return plan_alarm_suppress(core, request->names[0], json_get_text(request->query, "entity"),
                               text_equal(request->route->method, "PUT"), change, err);
}

static int show_rule(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    return answer_with(out, view_rule(request->names[0], json_get_text(request->query, "entity")));
}

const struct route alarm_routes[] = {
    {"GET", "/api/v1/alarms", ROLE_READER, .outlasts_lease = true, .query = list_query,
     .paged = true, .answer = list_alarms},
    {"GET", "/api/v1/suppressions", ROLE_READER, .paged = true, .answer = list_suppressions},
    {"PUT", "/api/v1/suppressions/{alarm}", ROLE_ADMIN, .query = rule_query, .plan = plan_rule,
     .answer = show_rule},
    {"DELETE", "/api/v1/suppressions/{alarm}", ROLE_ADMIN, .query = rule_query, .plan = plan_rule,
     .answer = show_rule},
    {0},
};
