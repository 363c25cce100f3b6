/* What was declared: groups, checks, policies, and the fleet file's sections for export. */
#include "api/frame/input.h"
#include "api/frame/page.h"
#include "api/frame/view.h"
#include "api/resources/routes.h"
#include "core/plan.h"

static json_t *view_group(const void *item, struct request *request)
{
    const struct group *group = item;
    json_t *view = json_object();
    json_put_text(view, "name", group->name);
    json_put_int(view, "subclouds", (int64_t)group->subcloud_count);
    json_put(view, "spec",
             request->role == ROLE_ADMIN ? json_incref(group->spec.json)
                                         : group_spec_redact(&group->spec));
    return view;
}

static json_t *view_check(const void *item, struct request *request)
{
    const struct check *check = item;
    json_t *view = json_object();
    json_put_text(view, "name", check->name);
    json_put_text(view, "kind", check->spec.kind->name);
    json_put(view, "subclouds", view_counts(status_names, check->subclouds));
    json_put(view, "spec",
             request->role == ROLE_ADMIN ? json_incref(check->spec.json)
                                         : check_spec_redact(&check->spec));
    return view;
}

static json_t *view_policy(const void *item, struct request *request)
{
    const struct entry *policy = item;
    json_t *view = json_object();
    json_put_text(view, "name", policy->name);
    json_put(view, "hooks", json_array());
    for (const struct field *field = policy_fields; field->name; field++) {
        if (field->type == FIELD_ARGV && json_object_get(policy->body, field->name))
            json_array_append_new(json_object_get(view, "hooks"), json_string(field->name));
    }
    json_put(view, "spec",
             request->role == ROLE_ADMIN ? json_incref(policy->body)
                                         : policy_spec_redact(policy->body));
    return view;
}

/* With a selector, a list of checks or groups is of those that the selected subclouds have. Its
 * fetch step gathers their names, as the keys of request->report. */
static int gather(struct request *request, walk_visitor *visit)
{
    if (!request->selector)
        return 0;
    if (!request->report)
        request->report = json_object();
    bool is_whole = walk_advance(request, walk_of_subclouds(request, visit, request));
    return is_whole ? 0 : ANSWER_UNFINISHED;
}

static enum walk_next gather_group(void *context, const void *item, const void *part)
{
    (void)part;
    struct request *request = context;
    const struct subcloud *subcloud = item;
    if (!json_object_get(request->report, subcloud->group->name) &&
        subcloud_is_selected(subcloud, request->selector))
        json_put_flag(request->report, subcloud->group->name, true);
    return WALK_ON;
}

static enum walk_next gather_checks(void *context, const void *item, const void *part)
{
    (void)part;
    struct request *request = context;
    const struct subcloud *subcloud = item;
    if (subcloud->rollups.count == 0 || !subcloud_is_selected(subcloud, request->selector))
        return WALK_ON;
    INDEX_FOREACH(const struct rollup, rollup, &subcloud->rollups)
        json_put_flag(request->report, rollup->name, true);
    return WALK_ON;
}

static int fetch_groups(struct request *request, struct error *err)
{
    (void)err;
    return gather(request, gather_group);
}

static int fetch_checks(struct request *request, struct error *err)
{
    (void)err;
    return gather(request, gather_checks);
}

static int fetch_section(struct request *request, struct error *err)
{
    int section = input_choice(request->query, "section", section_names);
    if (section == SECTION_GROUPS)
        return fetch_groups(request, err);
    return section == SECTION_CHECKS ? fetch_checks(request, err) : 0;
}

static bool was_gathered(const struct request *request, const char *name)
{
    return !request->selector || json_object_get(request->report, name);
}

static bool check_is_listed(const void *item, const void *request)
{
    const struct check *check = item;
    return was_gathered(request, check->name);
}

static bool group_is_listed(const void *item, const void *request)
{
    const struct group *group = item;
    return was_gathered(request, group->name);
}

static bool subcloud_is_listed(const void *subcloud, const void *context)
{
    const struct request *request = context;
    return subcloud_is_selected(subcloud, request->selector);
}

static int list_section(struct request *request, enum section section, struct page_source listing,
                        struct buf *out)
{
    const struct fleet *fleet = core_fleet(request->core);
    const struct index *const whole[SECTION_COUNT] = {
        [SECTION_CHECKS] = &fleet->checks,       [SECTION_GROUPS] = &fleet->groups,
        [SECTION_SUBCLOUDS] = &fleet->subclouds, [SECTION_POLICIES] = &fleet->policies,
        [SECTION_VARS] = &fleet->vars,
    };
    listing.index = whole[section];
    listing.filter = request;
    return page_list(request, &listing, out);
}

static int list_groups(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct page_source listing = {.matches = group_is_listed, .view = view_group};
    return list_section(request, SECTION_GROUPS, listing, out);
}

static int list_checks(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    struct page_source listing = {.matches = check_is_listed, .view = view_check};
    return list_section(request, SECTION_CHECKS, listing, out);
}

static int show_check(struct request *request, struct buf *out, struct error *err)
{
    const struct check *check = fleet_check(core_fleet(request->core), request->names[0], err);
    return check ? answer_with(out, view_check(check, request)) : -1;
}

static int list_policies(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    return list_section(request, SECTION_POLICIES, (struct page_source){.view = view_policy}, out);
}

static json_t *exported(const char *name, json_t *spec)
{
    return json_pack("{sssO}", "name", name, "spec", spec);
}

static json_t *export_check(const void *item, struct request *request)
{
    (void)request;
    const struct check *check = item;
    return exported(check->name, check->spec.json);
}

static json_t *export_group(const void *item, struct request *request)
{
    (void)request;
    const struct group *group = item;
    return exported(group->name, group->spec.json);
}

static json_t *export_subcloud(const void *item, struct request *request)
{
    (void)request;
    const struct subcloud *subcloud = item;
    json_t *spec = json_copy(subcloud->spec.json);
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        if (host_is_exported(host))
            json_put(json_object_within(spec, HOSTS_SECTION), host->name,
                     host_spec_declared(host->spec.json));
    }
    json_t *view = exported(subcloud->name, spec);
    json_decref(spec);
    return view;
}

static json_t *export_var(const void *item, struct request *request)
{
    (void)request;
    const struct entry *var = item;
    return exported(var->name, json_object_get(var->body, "value"));
}

static json_t *export_policy(const void *item, struct request *request)
{
    (void)request;
    const struct entry *policy = item;
    return exported(policy->name, policy->body);
}

static bool check_is_exported(const void *item, const void *request)
{
    const struct check *check = item;
    return check->declared && check_is_listed(check, request);
}

static bool group_is_exported(const void *item, const void *request)
{
    const struct group *group = item;
    return group->declared && group_is_listed(group, request);
}

static int export_section(struct request *request, struct buf *out, struct error *err)
{
    static const struct page_source listings[SECTION_COUNT] = {
        [SECTION_CHECKS] = {.view = export_check, .matches = check_is_exported},
        [SECTION_GROUPS] = {.view = export_group, .matches = group_is_exported},
        [SECTION_SUBCLOUDS] = {.view = export_subcloud, .matches = subcloud_is_listed},
        [SECTION_POLICIES] = {.view = export_policy},
        [SECTION_VARS] = {.view = export_var},
    };
    int section = input_choice(request->query, "section", section_names);
    if (section < 0)
        return error_invalid(
            err, "name a section: ?section=checks, groups, subclouds, policies or vars");
    return list_section(request, (enum section)section, listings[section], out);
}

static const struct field list_query[] = {SELECT_PARAMETER, {0}};

static const struct field export_query[] = {
    SELECT_PARAMETER,
    {.name = "section", .type = FIELD_WORD, .words = section_names},
    {0},
};

/* Export is for admins: applying a copy with parts hidden would delete those parts. */
const struct route spec_routes[] = {
    {"GET", "/api/v1/groups", ROLE_READER, .query = list_query, .paged = true,
     .fetch = fetch_groups, .answer = list_groups},
    {"GET", "/api/v1/checks", ROLE_READER, .query = list_query, .paged = true,
     .fetch = fetch_checks, .answer = list_checks},
    {"GET", "/api/v1/checks/{check}", ROLE_READER, .answer = show_check},
    {"GET", "/api/v1/policies", ROLE_READER, .paged = true, .answer = list_policies},
    {"GET", "/api/v1/export", ROLE_ADMIN, .query = export_query, .paged = true,
     .fetch = fetch_section, .answer = export_section},
    {0},
};
