/* Subcloud groups. Both of dcmanager's settings come down to the group's max_parallel. */
#include <stdlib.h>

#include "core/plan.h"
#include "dcmanager/common/format.h"
#include "dcmanager/common/rows.h"
#include "dcmanager/routes/routes.h"
#include "dcmanager/routes/subcloud_views.h"

#define GROUP_KEY "group/%s"

/* A description is kept in the group's note. A longer one gets 400. */
#define DESCRIPTION_BYTES_MAX 254

/* A serial group keeps its limit aside, for when it is made parallel again. */
static bool is_serial(const struct group *group, const json_t *note)
{
    return group->spec.max_parallel == 1 && json_object_get(note, "serial_limit");
}

static int64_t limit_of(const struct group *group, const json_t *note)
{
    return is_serial(group, note) ? json_get_int(note, "serial_limit", 0)
                                  : group->spec.max_parallel;
}

static json_t *view_group(const struct fleet *fleet, const void *object)
{
    const struct group *group = object;
    const json_t *note = dc_note(fleet, DC_GROUP, group->name);
    int64_t limit = limit_of(group, note);
    json_t *view = json_object();
    json_put_int(view, "id", dc_id(fleet, DC_GROUP, group->name));
    json_put_text(view, "name", dc_group_name(group));
    json_put_text(view, "description", json_get_text(note, "description"));
    json_put_text(view, "update_apply_type", dc_apply_types[is_serial(group, note)]);
    json_put(view, "max_parallel_subclouds", limit ? json_integer(limit) : json_null());
    dc_put_times(view, note);
    return view;
}

static int list(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    static const struct dc_listing listing = {"subcloud_groups", DC_GROUP, .view = view_group,
                                              .shows_ids = true};
    return dc_rows_list(request, &listing, out);
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    const struct group *group = dc_find_group(core_fleet(request->core), request->names[0], err);
    return group ? answer_with(out, view_group(core_fleet(request->core), group)) : -1;
}

static int list_members(struct request *request, struct buf *out, struct error *err)
{
    const struct group *group = dc_find_group(core_fleet(request->core), request->names[0], err);
    return group ? dc_answer_subclouds(request, group, out) : -1;
}

static void describe(struct change *change, const char *name, const char *verb)
{
    char *type = xasprintf("group-%s", verb), *entity = xasprintf("group=%s", name);
    change_describe(change, type, entity, "%s group %s", verb, name);
    free(entity);
    free(type);
}

static int check_new_name(const struct fleet *fleet, const char *name, struct error *err)
{
    if (index_find(&fleet->groups, name))
        return error_as(err, ERROR_CONFLICT, "the group %s already exists", name);
    return dc_name_check(DC_GROUP, name, err);
}

/* Write the group `name`: `old`, which may be NULL, with the body's keys laid over it. */
static void put_group(const struct fleet *fleet, const struct group *old, const char *name,
                      const json_t *body, struct change *change)
{
    json_t *note = dc_note_edit(fleet, change, DC_GROUP, old ? old->name : NULL, name);
    const char *type = json_get_text(body, "update_apply_type");
    bool serial = type ? text_equal(type, "serial") : old && is_serial(old, note);
    int64_t limit = json_get_int(body, "max_parallel_subclouds", old ? limit_of(old, note) : 0);
    json_t *spec = old ? json_copy(old->spec.json) : json_object();
    json_object_del(spec, "max_parallel");
    json_object_del(note, "serial_limit");
    if (serial)
        json_put_int(note, "serial_limit", limit);
    if (serial || limit)
        json_put_int(spec, "max_parallel", serial ? 1 : limit);
    if (json_object_get(body, "description"))
        json_put_text(note, "description", json_get_text(body, "description"));
    batch_put(&change->batch, spec, GROUP_KEY, name);
}

static int plan_add(struct request *request, const struct core *core, struct change *change,
                    struct error *err)
{
    const char *name = json_get_text(request->body, "name");
    if (!name)
        return error_invalid(err, "the key \"name\" is missing");
    if (check_new_name(core_fleet(core), name, err) < 0 ||
        section_size_validate(SECTION_GROUPS, core_fleet(core)->groups.count + 1, err) < 0)
        return -1;
    xstrset(&request->names[0], name);
    put_group(core_fleet(core), NULL, name, request->body, change);
    describe(change, name, "added");
    return 0;
}

static int check_not_default(const struct group *group, const char *verb, struct error *err)
{
    if (text_equal(group->name, DEFAULT_GROUP))
        return error_invalid(err, "the default group cannot be %s", verb);
    return 0;
}

static void move_members(const struct fleet *fleet, const struct group *from, const char *to,
                         struct change *change)
{
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        if (subcloud->group != from)
            continue;
        json_t *spec = json_copy(subcloud->spec.json);
        json_put_text(spec, "group", to);
        batch_put(&change->batch, spec, SUBCLOUD_KEY, subcloud->name);
    }
}

static int plan_update(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    const struct fleet *fleet = core_fleet(core);
    const struct group *group = dc_find_group(fleet, request->names[0], err);
    if (!group)
        return -1;
    if (json_object_size(request->body) == 0)
        return error_invalid(err, "the body names nothing to update");
    const char *name = json_get_text_or(request->body, "name", dc_group_name(group));
    if (text_equal(name, dc_group_name(group))) {
        put_group(fleet, group, group->name, request->body, change);
        describe(change, group->name, "updated");
        return 0;
    }
    if (check_not_default(group, "renamed", err) < 0 || check_new_name(fleet, name, err) < 0)
        return -1;
    xstrset(&request->names[0], name);
    put_group(fleet, group, name, request->body, change);
    move_members(fleet, group, name, change);
    batch_delete(&change->batch, GROUP_KEY, group->name);
    char *entity = xasprintf("group=%s", name);
    change_describe(change, "group-renamed", entity, "renamed group %s to %s", group->name, name);
    free(entity);
    return 0;
}

static int plan_delete(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    const struct group *group = dc_find_group(core_fleet(core), request->names[0], err);
    if (!group || check_not_default(group, "deleted", err) < 0)
        return -1;
    if (group->subcloud_count > 0)
        return error_as(err, ERROR_CONFLICT,
                        "the group %s still has %s; move them to another first", group->name,
                        count_of(group->subcloud_count, "subcloud").text);
    dc_note_delete(change, DC_GROUP, group->name);
    batch_delete(&change->batch, GROUP_KEY, group->name);
    describe(change, group->name, "deleted");
    return 0;
}

static const struct field keys[] = {
    {.name = "name"},
    {.name = "description", .max = DESCRIPTION_BYTES_MAX},
    {.name = "update_apply_type", .type = FIELD_WORD, .words = dc_apply_types},
    {.name = "max_parallel_subclouds", .type = FIELD_COUNT, .min = 1, .max = DC_PARALLEL_MAX},
    {0},
};

const struct route dc_group_routes[] = {
    {"GET", "/v1.0/subcloud-groups/?", ROLE_READER, .plan = dc_plan_numbers, .answer = list},
    {"POST", "/v1.0/subcloud-groups/?", ROLE_ADMIN, .body = BODY_SMALL, .keys = keys,
     .plan = plan_add, .answer = show},
    {"GET", "/v1.0/subcloud-groups/{group}", ROLE_READER, .plan = dc_plan_numbers, .answer = show},
    {"GET", "/v1.0/subcloud-groups/{group}/subclouds", ROLE_READER, .plan = dc_plan_numbers,
     .answer = list_members},
    {"PATCH", "/v1.0/subcloud-groups/{group}", ROLE_ADMIN, .body = BODY_SMALL, .keys = keys,
     .plan = plan_update, .answer = show},
    {"DELETE", "/v1.0/subcloud-groups/{group}", ROLE_ADMIN, .plan = plan_delete,
     .answer = dc_answer_null},
    {0},
};
