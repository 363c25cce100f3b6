/* From the options of `dcmanager ...-strategy create` to a rollout's request and its subclouds. */
#include <stdlib.h>

#include "starlingx/dc_notes.h"
#include "starlingx/dc_routes.h"
#include "starlingx/dc_strategy.h"

#define PARALLEL_DEFAULT 2
#define FAILURES_UNLIMITED 1000000

static const struct dc_strategy_type types[] = {
    {"patch", "patch", "applying VIM patch strategy", (const char *const[]){"upload-only", NULL}},
    {"sw-deploy", "patch", "apply VIM sw-deploy strategy",
     (const char *const[]){"release_id", NULL}},
    {"kubernetes", "kubernetes", "kube applying vim kube upgrade strategy",
     (const char *const[]){"to-version", NULL}},
    {"kube-rootca-update", "kube-rootca", "applying vim kube rootca update strategy",
     (const char *const[]){"subject", "expiry-date", NULL}},
};

static const struct {
    const char *type, *job;
} foreign_types[] = {
    {"firmware", "update firmware"},
    {"upgrade", "upgrade subclouds to another major release"},
    {"prestage", "prestage images"},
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
    for (size_t i = 0; i < ARRAY_LEN(foreign_types); i++) {
        if (text_equal(foreign_types[i].type, name))
            error_invalid(err, "Muster does not %s; do that on each subcloud",
                          foreign_types[i].job);
    }
    return NULL;
}

static int check_type(json_t **value, struct error *err)
{
    return dc_strategy_type(json_string_value(*value), err) ? 0 : -1;
}

/* The CLI sends these flags whether or not they were given. */
static int refuse_snapshot(json_t **value, struct error *err)
{
    if (json_is_false(*value))
        return 0;
    return error_invalid(err, "Muster does not take or roll back to snapshots of a deployment; "
                              "use `software deploy` on the subcloud");
}

static int refuse_prestage(json_t **value, struct error *err)
{
    if (json_is_false(*value))
        return 0;
    return error_invalid(err, "Muster does not prestage images; leave this option out");
}

static int refuse_kube_upgrade(json_t **value, struct error *err)
{
    (void)value;
    return error_invalid(err, "upgrade Kubernetes apart, with `dcmanager kube-upgrade-strategy`");
}

static int refuse_cert_file(json_t **value, struct error *err)
{
    (void)value;
    return error_invalid(err, "Muster reads no file for a client; give the root CA to the "
                              "kube-rootca check in the fleet file");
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
    {.name = "release_id"},
    {.name = "to-version"},
    {.name = "subject"},
    {.name = "expiry-date"},
    {.name = "snapshot", .type = FIELD_FLAG, .check = refuse_snapshot},
    {.name = "rollback", .type = FIELD_FLAG, .check = refuse_snapshot},
    {.name = "cleanup", .type = FIELD_FLAG},
    {.name = "delete", .type = FIELD_FLAG}, /* Muster always does. */
    {.name = "with_prestage", .type = FIELD_FLAG, .check = refuse_prestage},
    {.name = "sysadmin_password", .check = refuse_prestage},
    {.name = "kube_upgrade", .check = refuse_kube_upgrade},
    {.name = "cert-file", .check = refuse_cert_file},
    {0},
};

struct draft {
    const struct core *core;
    const struct dc_strategy_type *type;
    json_t *body;
    const struct subcloud *subcloud; /* The scope: one of these two, or neither. */
    const struct group *group;
    bool force, cleanup;
    json_t *checks, *subclouds, *extra;
};

static int read_cleanup(struct draft *draft, struct error *err)
{
    if (!text_equal(draft->type->name, "sw-deploy") || json_object_size(draft->extra) > 0 ||
        json_get_flag(draft->body, "delete"))
        return error_invalid(err, "--cleanup goes with no other option of a sw-deploy strategy");
    draft->cleanup = true;
    json_put_flag(draft->extra, "cleanup", true);
    return 0;
}

static int read_own_options(struct draft *draft, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        for (const char *const *key = types[i].options; *key; key++) {
            json_t *value = json_object_get(draft->body, *key);
            if (value && &types[i] != draft->type)
                return error_invalid(err, "%s is no option of a %s strategy", *key,
                                     draft->type->name);
            if (value)
                json_object_set(draft->extra, *key, value);
        }
    }
    if (json_get_flag(draft->body, "cleanup"))
        return read_cleanup(draft, err);
    if (text_equal(draft->type->name, "sw-deploy") && json_object_size(draft->extra) == 0)
        return error_invalid(err, "name the release with --release-id");
    return 0;
}

static int read_scope(struct draft *draft, struct error *err)
{
    const struct fleet *fleet = &draft->core->fleet;
    const json_t *body = draft->body;
    const char *subcloud = json_get_text(body, "cloud_name");
    const char *group = json_get_text(body, "subcloud_group");
    if (group && (subcloud || json_object_get(body, "subcloud-apply-type") ||
                  json_object_get(body, "max-parallel-subclouds")))
        return error_invalid(err, "a group brings its own subclouds and pace; give neither");
    draft->subcloud = subcloud ? dc_find_subcloud(fleet, subcloud, err) : NULL;
    draft->group = group ? dc_find_group(fleet, group, err) : NULL;
    if ((subcloud && !draft->subcloud) || (group && !draft->group)) {
        err->kind = group ? ERROR_INVALID : ERROR_CONFLICT;
        return -1;
    }
    /* As in dcmanager, a patch strategy takes --force for one subcloud, and does the same. */
    bool patches = text_equal(draft->type->check_kind, "patch");
    if (patches && json_get_flag(body, "force") && !subcloud)
        return error_invalid(err, "--force needs the name of a subcloud");
    draft->force = json_get_flag(body, "force") && !patches;
    return 0;
}

static bool is_in_scope(const struct draft *draft, const struct subcloud *subcloud)
{
    return (!draft->subcloud || subcloud == draft->subcloud) &&
           (!draft->group || subcloud->group == draft->group) && subcloud->health.online &&
           subcloud->spec.management == MANAGEMENT_MANAGED && (!draft->cleanup || subcloud->whole);
}

/* Add the check, and the subclouds that need its fix, if there are any. */
static int add_check(struct draft *draft, const struct check *check, struct change *change,
                     struct error *err)
{
    int retargeted = -1;
    bool needed = false;
    INDEX_FOREACH(const struct subcloud, subcloud, &draft->core->fleet.subclouds) {
        const struct rollup *rollup = index_find(&subcloud->rollups, check->name);
        if (!rollup || !is_in_scope(draft, subcloud))
            continue;
        if (retargeted < 0 && (retargeted = dc_target_apply(check, draft->body, change, err)) < 0)
            return -1;
        if (rollup->status == STATUS_UNKNOWN && !retargeted)
            return error_as(err, ERROR_CONFLICT,
                            "%s is unknown on the subcloud %s; try again shortly, or see `muster "
                            "why %s`",
                            check->name, subcloud->name, subcloud->name);
        if (rollup->status == STATUS_OUT_OF_SYNC || draft->force || retargeted) {
            json_put_flag(draft->subclouds, subcloud->name, true);
            needed = true;
        }
    }
    if (needed)
        json_array_append_new(draft->checks, json_text(check->name));
    return 0;
}

static int add_checks(struct draft *draft, struct change *change, struct error *err)
{
    bool declared = false;
    INDEX_FOREACH(const struct check, check, &draft->core->fleet.checks) {
        if (!text_equal(check->spec.kind->name, draft->type->check_kind))
            continue;
        declared = true;
        if (add_check(draft, check, change, err) < 0)
            return -1;
    }
    if (!declared)
        return error_as(err, ERROR_CONFLICT, "the fleet file has no check of the kind %s; add one",
                        draft->type->check_kind);
    if (json_array_size(draft->checks) == 0)
        return error_as(err, ERROR_CONFLICT,
                        "the strategy would have no steps: no subcloud in its scope is managed, "
                        "online and out of sync%s",
                        draft->cleanup ? ", and runs StarlingX" : "");
    return 0;
}

static int64_t max_parallel_of(const struct draft *draft)
{
    if (draft->group && draft->group->spec.max_parallel)
        return draft->group->spec.max_parallel;
    if (text_equal(json_get_text(draft->body, "subcloud-apply-type"), "serial"))
        return 1;
    return json_get_int(draft->body, "max-parallel-subclouds", PARALLEL_DEFAULT);
}

static json_t *note_of(const struct draft *draft, int64_t wall_ms)
{
    bool stops = json_get_flag(draft->body, "stop-on-failure");
    int64_t max_parallel = max_parallel_of(draft);
    const char *apply_type = draft->group ? dc_apply_types[max_parallel == 1]
                                          : json_get_text(draft->body, "subcloud-apply-type");
    json_t *request = json_pack(
        "{sO sI si sb sb sb}", "checks", draft->checks, "max_parallel", (json_int_t)max_parallel,
        "max_failures", stops ? 0 : FAILURES_UNLIMITED, "force", draft->force, "prestage",
        json_get_flag(draft->body, "upload-only"), "finalize", draft->cleanup);
    return json_pack("{ss ss* sb sO so sO so}", "type", draft->type->name, "apply_type", apply_type,
                     "stop_on_failure", stops, "extra", draft->extra, "request", request,
                     "subclouds", draft->subclouds, "created_at", json_time(wall_ms));
}

int dc_strategy_start(const struct core *core, const json_t *note, const char *user,
                      struct change *change, char **id, struct error *err)
{
    json_t *subclouds = json_object_get(note, "subclouds");
    json_t *request = json_copy(json_object_get(note, "request"));
    json_put_int(request, "hosts_at_once", dc_hosts_at_once(&core->fleet, subclouds));
    int rc = plan_rollout_start_among(core, request, subclouds, user, change, id, err);
    json_decref(request);
    if (rc < 0)
        err->kind = ERROR_CONFLICT;
    return rc;
}

/* What applying it would refuse is refused now. */
static int rehearse(const struct core *core, const json_t *note, struct error *err)
{
    struct change discarded = {.now = core->now};
    char *id = NULL;
    int rc = dc_strategy_start(core, note, NULL, &discarded, &id, err);
    change_fini(&discarded);
    free(id);
    return rc;
}

json_t *dc_strategy_draft(const struct core *core, json_t *body, struct change *change,
                          struct error *err)
{
    struct draft draft = {.core = core,
                          .type = dc_strategy_type(json_get_text(body, "type"), err),
                          .body = body,
                          .checks = json_array(),
                          .subclouds = json_object(),
                          .extra = json_object()};
    json_t *note = NULL;
    if (draft.type && read_own_options(&draft, err) == 0 && read_scope(&draft, err) == 0 &&
        add_checks(&draft, change, err) == 0)
        note = note_of(&draft, change->now.wall_ms);
    if (note && rehearse(core, note, err) < 0)
        json_hold(&note, NULL);
    json_decref(draft.checks);
    json_decref(draft.subclouds);
    json_decref(draft.extra);
    return note;
}
