/* Registering, changing and deleting subclouds. A plan leaves the name in request->names[0]. */
#include <stdlib.h>

#include "core/plan.h"
#include "dcmanager/common/format.h"
#include "dcmanager/common/notes.h"
#include "dcmanager/routes/registration.h"
#include "dcmanager/routes/routes.h"
#include "dcmanager/routes/subcloud_views.h"

static int list(struct request *request, struct buf *out, struct error *err)
{
    (void)err;
    return dc_answer_subclouds(request, NULL, out);
}

static int show(struct request *request, struct buf *out, struct error *err)
{
    const struct fleet *fleet = core_fleet(request->core);
    const struct subcloud *subcloud = dc_find_subcloud(fleet, request->names[0], err);
    return subcloud ? answer_with(out, dc_subcloud_view(fleet, subcloud)) : -1;
}

static void copy_key(json_t *to, const char *to_key, const json_t *from, const char *from_key)
{
    json_t *value = json_object_get(from, from_key);
    if (value)
        json_object_set(to, to_key, value);
}

/* Give `spec` the group that the form names, if any. */
static int choose_group(const struct fleet *fleet, const json_t *form, json_t *spec,
                        struct change *change, struct error *err)
{
    const char *reference = json_get_text(form, "group_id");
    const struct group *group = reference ? dc_find_group(fleet, reference, err) : NULL;
    if (reference && !group) {
        err->kind = ERROR_INVALID;
        return -1;
    }
    if (group)
        json_put_text(spec, "group", group->name);
    dc_note_ensure(fleet, change, DC_GROUP, json_get_text_or(spec, "group", DEFAULT_GROUP));
    return 0;
}

static int plan_add(struct request *request, const struct core *core, struct change *change,
                    struct error *err)
{
    const json_t *form = request->body;
    const char *name = json_get_text(form, "name");
    if (dc_name_check(DC_SUBCLOUD, name, err) < 0)
        return -1;
    xstrset(&request->names[0], name);
    json_t *note = dc_note_edit(core_fleet(core), change, DC_SUBCLOUD, NULL, name);
    copy_key(note, "location", form, "location");
    copy_key(note, "release", form, "release");
    copy_key(note, "network", form, "network");

    json_t *spec = json_pack("{ss ss}", "access", access_names[ACCESS_STARLINGX], "management",
                             management_names[MANAGEMENT_UNMANAGED]);
    copy_key(spec, "description", form, "description");
    copy_key(spec, "ca", form, "muster_ca");
    copy_key(spec, "address", form, "address");
    int rc = -1;
    if (choose_group(core_fleet(core), form, spec, change, err) == 0 &&
        dc_login_keep(core, json_get_int(note, "id", 0), json_get_text(form, "admin_password"),
                      spec, change, err) == 0)
        rc = plan_subcloud_add(core, name, spec, change, err);
    json_decref(spec);
    return rc;
}

static int check_management(const struct subcloud *subcloud, const json_t *form, struct error *err)
{
    const char *wanted = json_get_text(form, "management-state");
    bool manages = text_equal(wanted, management_names[MANAGEMENT_MANAGED]);
    bool forced = json_get_flag(form, "force");
    if (forced && !manages)
        return error_invalid(err, "force goes only with managing a subcloud");
    if (text_equal(wanted, management_names[subcloud->spec.management]))
        return error_as(err, ERROR_CONFLICT, "the subcloud %s is already %s", subcloud->name,
                        wanted);
    if (manages && !forced && !subcloud->health.online)
        return error_as(err, ERROR_CONFLICT,
                        "the subcloud %s is not online; see `muster why %s`, or add --force",
                        subcloud->name, subcloud->name);
    return 0;
}

static int check_unmanaged(const struct subcloud *subcloud, const char *verb, struct error *err)
{
    if (subcloud->spec.management == MANAGEMENT_UNMANAGED)
        return 0;
    return error_as(err, ERROR_CONFLICT, "the subcloud %s is %s; unmanage it before you %s it",
                    subcloud->name, management_names[subcloud->spec.management], verb);
}

static int plan_rename(const struct core *core, const struct subcloud *subcloud, const char *name,
                       json_t *spec, struct change *change, struct error *err)
{
    if (dc_name_check(DC_SUBCLOUD, name, err) < 0 || check_unmanaged(subcloud, "rename", err) < 0)
        return -1;
    if (subcloud->hosts.count > 0)
        return error_as(err, ERROR_CONFLICT,
                        "the subcloud %s has hosts, whose certificates carry its name; delete them "
                        "first, and let them join the new name",
                        subcloud->name);
    if (plan_subcloud_delete(core, subcloud->name, change, err) < 0 ||
        plan_subcloud_add(core, name, spec, change, err) < 0)
        return -1;
    char *entity = entity_named(name, NULL);
    change_describe(change, "subcloud-renamed", entity, "renamed subcloud %s to %s", subcloud->name,
                    name);
    free(entity);
    return 0;
}

static int plan_update(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    const json_t *form = request->body;
    const struct subcloud *subcloud = dc_find_subcloud(core_fleet(core), request->names[0], err);
    if (!subcloud || check_management(subcloud, form, err) < 0)
        return -1;
    if (json_object_size(form) == 0)
        return error_invalid(err, "the form names nothing to update");
    const char *name = json_get_text_or(form, "name", subcloud->name);
    bool renames = !text_equal(name, subcloud->name);
    xstrset(&request->names[0], name);
    copy_key(dc_note_edit(core_fleet(core), change, DC_SUBCLOUD, subcloud->name, name), "location",
             form, "location");

    json_t *spec = renames ? json_copy(subcloud->spec.json) : json_object();
    copy_key(spec, "group", subcloud->spec.json, "group");
    copy_key(spec, "description", form, "description");
    copy_key(spec, "management", form, "management-state");
    int rc = choose_group(core_fleet(core), form, spec, change, err);
    if (rc == 0)
        rc = renames ? plan_rename(core, subcloud, name, spec, change, err)
                     : plan_subcloud_update(core, name, spec, change, err);
    json_decref(spec);
    return rc;
}

static int plan_delete(struct request *request, const struct core *core, struct change *change,
                       struct error *err)
{
    const struct subcloud *subcloud = dc_find_subcloud(core_fleet(core), request->names[0], err);
    if (!subcloud || check_unmanaged(subcloud, "delete", err) < 0 ||
        dc_login_forget(core, subcloud, change, err) < 0)
        return -1;
    dc_note_delete(change, DC_SUBCLOUD, subcloud->name);
    return plan_subcloud_delete(core, subcloud->name, change, err);
}

static int refuse_install(json_t **value, struct error *err)
{
    (void)value;
    return error_invalid(err, "Muster does not install, configure or rehome subclouds. Leave this "
                              "option out to register one that already runs");
}

static int refuse_reinstall(json_t **value, struct error *err)
{
    (void)value;
    return error_invalid(err, "Muster does not install or rehome subclouds, so it keeps no values "
                              "for that; leave this option out");
}

static int refuse_peer(json_t **value, struct error *err)
{
    (void)value;
    return error_invalid(err, "Muster has no peer system controllers; leave this option out");
}

static int refuse_network(json_t **value, struct error *err)
{
    (void)value;
    return error_invalid(err, "Muster does not change a subcloud's network. Change it there, then "
                              "run `muster subcloud update NAME --address ADDRESS`");
}

static const struct field add_keys[] = {
    {.name = "install_values", .type = FIELD_ANY, .check = refuse_install},
    {.name = "deploy_config", .type = FIELD_ANY, .check = refuse_install},
    {.name = "bmc_password", .type = FIELD_ANY, .check = refuse_install},
    {.name = "migrate", .type = FIELD_ANY, .check = refuse_install},
    {.name = "enroll", .type = FIELD_ANY, .check = refuse_install},
    {.name = "cloud_init_config", .type = FIELD_ANY, .check = refuse_install},
    {.name = "bootstrap_values", .flags = FIELD_REQUIRED, .max = DC_VALUES_BYTES_MAX},
    {.name = "bootstrap-address", .flags = FIELD_REQUIRED},
    /* The CLI always sends the password. It is for SSH, which Muster never uses. */
    {.name = "sysadmin_password"},
    {.name = "name"},
    {.name = "group_id"},
    {.name = "release", .max = DC_LINE_BYTES_MAX},
    {0},
};

static const char *const management_states[] = {"managed", "unmanaged", NULL};

static const struct field update_keys[] = {
    {.name = "management_subnet", .type = FIELD_ANY, .check = refuse_network},
    {.name = "management_gateway_ip", .type = FIELD_ANY, .check = refuse_network},
    {.name = "management_start_ip", .type = FIELD_ANY, .check = refuse_network},
    {.name = "management_end_ip", .type = FIELD_ANY, .check = refuse_network},
    {.name = "admin_subnet", .type = FIELD_ANY, .check = refuse_network},
    {.name = "admin_gateway_ip", .type = FIELD_ANY, .check = refuse_network},
    {.name = "admin_node_0_address", .type = FIELD_ANY, .check = refuse_network},
    {.name = "admin_node_1_address", .type = FIELD_ANY, .check = refuse_network},
    {.name = "sysadmin_password", .type = FIELD_ANY, .check = refuse_network},
    {.name = "install_values", .type = FIELD_ANY, .check = refuse_reinstall},
    {.name = "bmc_password", .type = FIELD_ANY, .check = refuse_reinstall},
    {.name = "bootstrap_values", .type = FIELD_ANY, .check = refuse_reinstall},
    {.name = "bootstrap_address", .type = FIELD_ANY, .check = refuse_reinstall},
    {.name = "migrate", .type = FIELD_ANY, .check = refuse_peer},
    {.name = "peer_group", .type = FIELD_ANY, .check = refuse_peer},
    {.name = "name"},
    {.name = "description", .flags = FIELD_MAY_BE_EMPTY},
    {.name = "location", .flags = FIELD_MAY_BE_EMPTY, .max = DC_LINE_BYTES_MAX},
    {.name = "group_id"},
    {.name = "management-state", .type = FIELD_WORD, .words = management_states},
    {.name = "force", .type = FIELD_FLAG},
    {0},
};

const struct route dc_subcloud_routes[] = {
    {"GET", "/v1.0/subclouds/?", ROLE_READER, .plan = dc_plan_numbers, .answer = list},
    {"POST", "/v1.0/subclouds/?", ROLE_ADMIN, .body = BODY_FORM, .keys = add_keys,
     .prepare = dc_read_bootstrap_values, .plan = plan_add, .answer = show},
    {"GET", "/v1.0/subclouds/{subcloud}", ROLE_READER, .plan = dc_plan_numbers, .answer = show},
    {"GET", "/v1.0/subclouds/{subcloud}/detail", ROLE_READER, .plan = dc_plan_numbers,
     .answer = show},
    {"PATCH", "/v1.0/subclouds/{subcloud}", ROLE_ADMIN, .body = BODY_FORM, .keys = update_keys,
     .plan = plan_update, .answer = show},
    {"DELETE", "/v1.0/subclouds/{subcloud}", ROLE_ADMIN, .plan = plan_delete,
     .answer = dc_answer_null},
    {"GET", "/v1.0/alarms/?", ROLE_READER, .answer = dc_answer_alarms},
    {0},
};
