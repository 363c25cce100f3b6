#include "dcmanager/routes/registration.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "checks/chain.h"
#include "core/plan.h"
#include "dcmanager/common/notes.h"
#include "formats/yaml.h"

#define SHARED_SECRET "dcmanager-credentials"
#define OWN_SECRET "dcmanager-subcloud-%" PRId64 /* By the id, since that outlives a rename. */

/* A dual-stack subcloud has two of each address, with a comma between them. The first is the one
 * that a system controller uses. */
static int keep_first_address(json_t **value, struct error *err)
{
    (void)err;
    size_t length = strcspn(json_string_value(*value), ",");
    const char *first = text_trim(json_string_value(*value), &length);
    json_t *kept = length ? json_stringn(first, length) : json_null();
    json_decref(*value);
    *value = kept;
    return 0;
}

#define ADDRESS_FIELD(key)                                                    \
    {                                                                         \
        .name = (key), .flags = FIELD_MAY_BE_EMPTY, .max = DC_LINE_BYTES_MAX, \
        .check = keep_first_address                                           \
    }

/* The few keys of the bootstrap values that mean something for a subcloud that already runs. */
static const struct field value_fields[] = {
    {.name = "name", .flags = FIELD_REQUIRED},
    {.name = "description", .flags = FIELD_MAY_BE_EMPTY},
    {.name = "location", .flags = FIELD_MAY_BE_EMPTY, .max = DC_LINE_BYTES_MAX},
    {.name = "admin_password"},
    {.name = "muster_ca", .max = DC_VALUES_BYTES_MAX, .check = chain_check_pem},
    ADDRESS_FIELD("bootstrap-address"),
    ADDRESS_FIELD("admin_subnet"),
    ADDRESS_FIELD("admin_start_address"),
    ADDRESS_FIELD("admin_floating_address"), /* A one-node subcloud may give only this. */
    ADDRESS_FIELD("admin_end_address"),
    ADDRESS_FIELD("admin_gateway_address"),
    ADDRESS_FIELD("management_subnet"),
    ADDRESS_FIELD("management_start_address"),
    ADDRESS_FIELD("management_end_address"),
    ADDRESS_FIELD("management_gateway_address"),
    ADDRESS_FIELD("systemcontroller_gateway_address"),
    ADDRESS_FIELD("external_oam_floating_address"),
    {0},
};

static const char *either(const json_t *values, const char *preferred, const char *other)
{
    return json_get_text_or(values, preferred, json_get_text(values, other));
}

/* A subcloud that has an admin network is reached through that, not its management network. */
static void put_addresses(json_t *values)
{
    const char *admin = either(values, "admin_start_address", "admin_floating_address");
    json_put_text(values, "address",
                  admin ? admin : either(values, "management_start_address", "bootstrap-address"));
    json_put(values, "network",
             json_pack("{ss* ss* ss* ss* ss*}", "management-subnet",
                       either(values, "admin_subnet", "management_subnet"), "management-end-ip",
                       either(values, "admin_end_address", "management_end_address"),
                       "management-gateway-ip",
                       either(values, "admin_gateway_address", "management_gateway_address"),
                       "systemcontroller-gateway-ip",
                       json_get_text(values, "systemcontroller_gateway_address"), "oam_floating_ip",
                       json_get_text(values, "external_oam_floating_address")));
}

int dc_read_bootstrap_values(struct request *request, struct error *err)
{
    const char *text = json_get_text(request->body, "bootstrap_values");
    struct yaml_file *file = yaml_file_parse_ansible("bootstrap values", text, strlen(text), err);
    if (!file)
        return -1;
    json_t *picked = json_object();
    for (const struct field *field = value_fields; field->name; field++) {
        json_t *value = json_object_get(request->body, field->name); /* The form's own wins. */
        value = value ? value : json_object_get(yaml_file_root(file), field->name);
        if (value)
            json_object_set(picked, field->name, value);
    }
    json_t *values = schema_read(picked, value_fields, NULL, err);
    if (values)
        put_addresses(values);
    int rc = values ? json_object_update_new(request->body, values) : yaml_file_blame(file, err);
    json_decref(picked);
    yaml_file_free(file);
    return rc;
}

int dc_login_keep(const struct core *core, int64_t id, const char *password, json_t *spec,
                  struct change *change, struct error *err)
{
    if (!password) {
        json_put_text(spec, "credentials", SHARED_SECRET);
        return 0;
    }
    struct buf secret = {0};
    answer_with(&secret, json_pack("{ss ss ss}", "username", "admin", "password", password,
                                   "project", "admin"));
    json_put(spec, "credentials", json_sprintf(OWN_SECRET, id));
    int rc = plan_secret_set(core, json_get_text(spec, "credentials"), secret.data, change, err);
    buf_fini(&secret);
    return rc;
}

/* Any key counts, since each kind of check has its own that name a secret. */
static bool names(json_t *spec, const char *secret)
{
    const char *key;
    json_t *value;
    json_object_foreach(spec, key, value) {
        if (text_equal(json_string_value(value), secret))
            return true;
    }
    return false;
}

/* A check may name the secret through a variable, which only its audits have expanded. */
static bool any_audit_uses(const struct index *audits, const char *secret)
{
    INDEX_FOREACH(const struct audit, audit, audits) {
        if (text_equal(audit_credentials(audit), secret))
            return true;
    }
    return false;
}

static bool subcloud_uses(const struct subcloud *subcloud, const char *secret)
{
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        if (any_audit_uses(&host->target.audits, secret))
            return true;
    }
    return text_equal(json_get_text(subcloud->spec.json, "credentials"), secret) ||
           any_audit_uses(&subcloud->target.audits, secret);
}

static bool others_use(const struct fleet *fleet, const struct subcloud *owner, const char *secret)
{
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        if (names(check->spec.json, secret) || check_spec_names_secret(&check->spec, secret))
            return true;
    }
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        if (subcloud != owner && subcloud_uses(subcloud, secret))
            return true;
    }
    return false;
}

int dc_login_forget(const struct core *core, const struct subcloud *subcloud, struct change *change,
                    struct error *err)
{
    const struct fleet *fleet = core_fleet(core);
    char *secret = xasprintf(OWN_SECRET, dc_id(fleet, DC_SUBCLOUD, subcloud->name));
    int rc = 0;
    if (index_find(&fleet->secrets, secret) && !others_use(fleet, subcloud, secret))
        rc = plan_secret_delete(core, secret, change, err);
    free(secret);
    return rc;
}
