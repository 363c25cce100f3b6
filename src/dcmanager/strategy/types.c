#include "dcmanager/strategy/types.h"

#include "dcmanager/common/format.h"
#include "dcmanager/common/refusal.h"

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const deploy_options[] = {"release_id", "delete",      "with_delete",
                                             "cleanup",    "delete_only", NULL};

static const struct dc_strategy_type types[] = {
    {"patch", "patch", "applying VIM patch strategy", OPTIONS("upload-only", "patch_id", "remove")},
    {"sw-deploy", "patch", "apply VIM sw-deploy strategy", deploy_options},
    {"software", "patch", "apply VIM sw-deploy strategy", deploy_options}, /* In release 9. */
    {"kubernetes", "kubernetes", "kube applying vim kube upgrade strategy", OPTIONS("to-version")},
    {"kube-rootca-update", "kube-rootca", "applying vim kube rootca update strategy",
     OPTIONS("subject", "expiry-date")},
};

static const struct {
    const char *type, *why;
} unserved_types[] = {
    {"firmware", "Muster does not update firmware; do that on each subcloud"},
    {"upgrade", "Muster does not upgrade subclouds to another major release; do that on each "
                "subcloud"},
    {"prestage", DC_NO_PRESTAGE},
};

const struct dc_strategy_type *dc_strategy_type(const char *name, struct error *err)
{
    const char *names[ARRAY_LEN(types) + 1] = {0};
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        if (text_equal(types[i].name, name))
            return &types[i];
        names[i] = types[i].name;
    }
    error_unknown_word(err, "strategy type", name, names);
    for (size_t i = 0; i < ARRAY_LEN(unserved_types); i++) {
        if (text_equal(unserved_types[i].type, name))
            error_invalid(err, "%s", unserved_types[i].why);
    }
    return NULL;
}

static int check_type(json_t **value, struct error *err)
{
    return dc_strategy_type(json_string_value(*value), err) ? 0 : -1;
}

/* The CLI sends its flags whether or not they were given. */
static int refuse_given(const json_t *value, const char *why, struct error *err)
{
    return json_is_false(value) ? 0 : error_invalid(err, "%s", why);
}

static int refuse_snapshot(json_t **value, struct error *err)
{
    return refuse_given(*value,
                        "Muster does not take snapshots, since it closes each deployment at its "
                        "end; leave this option out",
                        err);
}

static int refuse_rollback(json_t **value, struct error *err)
{
    return refuse_given(*value,
                        "Muster does not roll back an open deployment; do that on the subcloud, "
                        "with `sw-manager sw-deploy-strategy create --rollback`",
                        err);
}

static int refuse_prestage(json_t **value, struct error *err)
{
    return refuse_given(*value, DC_NO_PRESTAGE, err);
}

static int refuse_kube_upgrade(json_t **value, struct error *err)
{
    return refuse_given(*value, "upgrade Kubernetes apart, with `dcmanager kube-upgrade-strategy`",
                        err);
}

static int refuse_cert_file(json_t **value, struct error *err)
{
    return refuse_given(*value,
                        "Muster reads no file for a client, and gives no private key to a "
                        "subcloud; leave this option out",
                        err);
}

const struct field dc_strategy_keys[] = {
    {.name = "type", .flags = FIELD_REQUIRED, .check = check_type},
    {.name = "subcloud-apply-type", .type = FIELD_WORD, .words = dc_apply_types},
    {.name = "max-parallel-subclouds", .type = FIELD_COUNT, .min = 1, .max = DC_PARALLEL_MAX},
    {.name = "stop-on-failure", .type = FIELD_FLAG},
    {.name = "cloud_name"},
    {.name = "subcloud_group"},
    {.name = "force", .type = FIELD_FLAG},
    {.name = "upload-only", .type = FIELD_FLAG},
    {.name = "patch_id"},
    {.name = "remove", .type = FIELD_FLAG},
    {.name = "release_id"},
    {.name = "delete", .type = FIELD_FLAG},
    {.name = "with_delete", .type = FIELD_FLAG}, /* "delete", in releases 11 and 12. */
    {.name = "cleanup", .type = FIELD_FLAG},
    {.name = "delete_only", .type = FIELD_FLAG}, /* "cleanup", in releases 11 and 12. */
    {.name = "to-version"},
    {.name = "subject"},
    {.name = "expiry-date"},
    {.name = "snapshot", .type = FIELD_FLAG, .check = refuse_snapshot},
    {.name = "rollback", .type = FIELD_FLAG, .check = refuse_rollback},
    {.name = "with_prestage", .type = FIELD_FLAG, .check = refuse_prestage},
    {.name = "sysadmin_password", .check = refuse_prestage},
    {.name = "release", .check = refuse_prestage},
    {.name = "for_install", .type = FIELD_FLAG, .check = refuse_prestage},
    {.name = "for_sw_deploy", .type = FIELD_FLAG, .check = refuse_prestage},
    {.name = "kube_upgrade", .check = refuse_kube_upgrade},
    {.name = "cert-file", .check = refuse_cert_file},
    {0},
};

static int refuse_others_options(const struct dc_strategy_type *type, const json_t *body,
                                 struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        for (const char *const *key = types[i].options; *key; key++) {
            const json_t *value = json_object_get(body, *key);
            if (value && !json_is_false(value) && text_find(type->options, *key) < 0)
                return error_invalid(err, "%s is no option of a %s strategy", *key, type->name);
        }
    }
    return 0;
}

static int check_patch_options(const json_t *extra, struct error *err)
{
    if (!json_get_flag(extra, "remove"))
        return 0;
    if (json_get_flag(extra, "upload-only"))
        return error_invalid(err, "--remove does not go with --upload-only");
    return json_get_text(extra, "patch_id") ? 0 : error_invalid(err, "name the patch to remove");
}

/* Leaves `release_id` or `cleanup` alone in `extra`: Muster closes every deployment that it makes,
 * so --delete adds nothing. */
static int settle_deploy_options(json_t *extra, const json_t *body, struct error *err)
{
    bool deletes = json_get_flag(extra, "delete") || json_get_flag(extra, "with_delete");
    bool cleans = json_get_flag(extra, "cleanup") || json_get_flag(extra, "delete_only");
    const char *release = json_get_text(body, "release_id");
    if (json_get_flag(body, "force"))
        return error_invalid(err,
                             "Muster cannot skip the check for management-affecting alarms, "
                             "which the subcloud makes too; clear them, and leave --force out");
    if (cleans && (release || deletes))
        return error_invalid(err, "--cleanup, or --delete-only, goes with no other option of a "
                                  "sw-deploy strategy");
    if (!cleans && !release)
        return error_invalid(err, "name the release with --release-id");
    json_object_clear(extra);
    json_put(extra, cleans ? "cleanup" : "release_id", cleans ? json_true() : json_text(release));
    return 0;
}

int dc_strategy_read_extra(const struct dc_strategy_type *type, const json_t *body, json_t *extra,
                           struct error *err)
{
    if (refuse_others_options(type, body, err) < 0)
        return -1;
    for (const char *const *key = type->options; *key; key++)
        json_object_set(extra, *key, json_object_get(body, *key));
    if (type->options == deploy_options)
        return settle_deploy_options(extra, body, err);
    return check_patch_options(extra, err);
}

json_t *dc_strategy_view_extra(const json_t *note)
{
    json_t *extra = json_copy(json_object_get(note, "extra"));
    bool cleans = json_get_flag(extra, "cleanup");
    if (!cleans && !json_get_text(extra, "release_id"))
        return extra;
    json_object_update_new(extra,
                           json_pack("{sb sb sb sb sb sb sb}", "with_prestage", false, "snapshot",
                                     false, "rollback", false, "delete", !cleans, "with_delete",
                                     !cleans, "cleanup", cleans, "delete_only", cleans));
    return extra;
}
