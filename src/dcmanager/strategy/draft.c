#include "dcmanager/strategy/draft.h"

#include <stdlib.h>

#include "core/plan.h"
#include "dcmanager/common/format.h"
#include "dcmanager/common/notes.h"
#include "dcmanager/strategy/goal_patches.h"
#include "dcmanager/strategy/goal_root_ca.h"
#include "dcmanager/strategy/goal_version.h"
#include "dcmanager/strategy/options.h"
#include "dcmanager/strategy/types.h"

#define PARALLEL_DEFAULT 2

struct strategy_draft {
    const struct core *core;
    const struct dc_strategy_type *type;
    json_t *body;
    const struct subcloud *subcloud; /* The scope: one of these two, or neither. */
    const struct group *group;
    bool takes_in_sync, takes_offline; /* The two meanings of --force. */
    json_t *checks, *subclouds, *extra, *replaced;
};

static int read_scope(struct strategy_draft *draft, struct error *err)
{
    const struct fleet *fleet = core_fleet(draft->core);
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
    bool forced = json_get_flag(body, "force");
    draft->takes_offline = forced && text_equal(draft->type->check_kind, "patch");
    draft->takes_in_sync = forced && !draft->takes_offline;
    if (draft->takes_offline && !subcloud)
        return error_invalid(err, "--force needs the name of a subcloud");
    return 0;
}

static bool cleans_up(const struct strategy_draft *draft)
{
    return json_get_flag(draft->extra, "cleanup");
}

static bool is_in_scope(const struct strategy_draft *draft, const struct subcloud *subcloud)
{
    return (!draft->subcloud || subcloud == draft->subcloud) &&
           (!draft->group || subcloud->group == draft->group) &&
           (subcloud->health.online || draft->takes_offline) &&
           subcloud->spec.management == MANAGEMENT_MANAGED &&
           (!cleans_up(draft) || subcloud_is_polled(subcloud));
}

static bool is_check_in_scope(const struct strategy_draft *draft, const struct check *check)
{
    INDEX_FOREACH(const struct subcloud, subcloud, &core_fleet(draft->core)->subclouds) {
        if (is_in_scope(draft, subcloud) && index_find(&subcloud->rollups, check->name))
            return true;
    }
    return false;
}

static int check_goal(const struct fleet *fleet, const struct check *check, const json_t *extra,
                      const json_t *subclouds, struct error *err)
{
    if (dc_patches_check(fleet, check, extra, subclouds, err) < 0)
        return -1;
    return dc_root_check(fleet, check, extra, subclouds, err);
}

/* Add the subclouds that need the check's fix, and the check if there are any. */
static int add_subclouds(struct strategy_draft *draft, const struct check *check, struct error *err)
{
    /* A status says nothing about a version that is only now being set. */
    bool retargeted = json_object_get(draft->replaced, check->name) != NULL;
    bool needed = false;
    INDEX_FOREACH(const struct subcloud, subcloud, &core_fleet(draft->core)->subclouds) {
        const struct rollup *rollup = index_find(&subcloud->rollups, check->name);
        if (!rollup || !is_in_scope(draft, subcloud))
            continue;
        if (rollup->status == STATUS_UNKNOWN && !retargeted && !draft->takes_offline)
            return error_as(err, ERROR_CONFLICT,
                            "%s is unknown on the subcloud %s; try again shortly, or see `muster "
                            "why %s`",
                            check->name, subcloud->name, subcloud->name);
        if ((rollup->status != STATUS_IN_SYNC || draft->takes_in_sync || retargeted) &&
            dc_patches_concern(subcloud, check, draft->extra)) {
            json_put_flag(draft->subclouds, subcloud->name, true);
            needed = true;
        }
    }
    if (needed)
        json_array_append_new(draft->checks, json_text(check->name));
    return 0;
}

static int add_check(struct strategy_draft *draft, const struct check *check, struct change *change,
                     struct error *err)
{
    const char *version = json_get_text(draft->extra, "to-version");
    if (dc_version_set(draft->core, check, version, draft->replaced, change, err) < 0 ||
        add_subclouds(draft, check, err) < 0)
        return -1;
    return check_goal(core_fleet(draft->core), check, draft->extra, draft->subclouds, err);
}

static const char *goal_words(const struct strategy_draft *draft)
{
    if (json_get_text(draft->extra, "release_id"))
        return ", and can take that release";
    return json_get_text(draft->extra, "patch_id") ? " for that patch" : "";
}

static int add_checks(struct strategy_draft *draft, struct change *change, struct error *err)
{
    bool declared = false;
    INDEX_FOREACH(const struct check, check, &core_fleet(draft->core)->checks) {
        if (!text_equal(check->spec.kind->name, draft->type->check_kind))
            continue;
        declared = true;
        if (is_check_in_scope(draft, check) && add_check(draft, check, change, err) < 0)
            return -1;
    }
    if (!declared)
        return error_as(err, ERROR_CONFLICT, "the fleet file has no check of the kind %s; add one",
                        draft->type->check_kind);
    if (json_array_size(draft->checks) == 0)
        return error_as(err, ERROR_CONFLICT,
                        "the strategy would have no steps: no subcloud in its scope is managed, "
                        "online and out of sync%s%s",
                        goal_words(draft), cleans_up(draft) ? ", and runs StarlingX" : "");
    return 0;
}

static int64_t max_parallel_of(const struct strategy_draft *draft)
{
    if (draft->group && draft->group->spec.max_parallel)
        return draft->group->spec.max_parallel;
    if (text_equal(json_get_text(draft->body, "subcloud-apply-type"), "serial"))
        return 1;
    return json_get_int(draft->body, "max-parallel-subclouds", PARALLEL_DEFAULT);
}

static json_t *note_of(const struct strategy_draft *draft, int64_t wall_ms)
{
    bool stops = json_get_flag(draft->body, "stop-on-failure");
    int64_t max_parallel = max_parallel_of(draft);
    const char *apply_type = draft->group ? dc_apply_types[max_parallel == 1]
                                          : json_get_text(draft->body, "subcloud-apply-type");
    json_t *request = json_pack(
        "{sO sI si sb sb sb}", "checks", draft->checks, "max_parallel", (json_int_t)max_parallel,
        "max_failures", stops ? 0 : ROLLOUT_LIMIT_MAX, "force", draft->takes_in_sync, "prestage",
        json_get_flag(draft->extra, "upload-only"), "finalize", cleans_up(draft));
    return json_pack("{ss ss* sb sO so sO sO so}", "type", draft->type->name, "apply_type",
                     apply_type, "stop_on_failure", stops, "extra", draft->extra, "request",
                     request, "subclouds", draft->subclouds, "replaced", draft->replaced,
                     "created_at", json_time(wall_ms));
}

static int start_rollout(const struct core *core, const json_t *note, const char *user,
                         struct change *change, char **id, struct error *err)
{
    json_t *subclouds = json_object_get(note, "subclouds");
    if (dc_options_check(core_fleet(core), subclouds, err) < 0) {
        err->kind = ERROR_CONFLICT;
        return -1;
    }
    json_t *request = json_copy(json_object_get(note, "request"));
    json_t *root = dc_root_options(core_fleet(core), json_object_get(note, "extra"),
                                   json_object_get(request, "checks"));
    dc_options_put(core_fleet(core), subclouds, root, request);
    int rc = plan_rollout_start_among(core, request, subclouds, user, change, id, err);
    json_decref(root);
    json_decref(request);
    if (rc < 0)
        err->kind = ERROR_CONFLICT;
    return rc;
}

/* The checks and the catalogue may have changed since the strategy was created. */
static int check_goals_again(const struct fleet *fleet, const json_t *note, struct error *err)
{
    const json_t *extra = json_object_get(note, "extra");
    const json_t *names = json_object_get(json_object_get(note, "request"), "checks");
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        if (json_list_has(names, check->name) &&
            (dc_version_check(check, json_get_text(extra, "to-version"), err) < 0 ||
             check_goal(fleet, check, extra, json_object_get(note, "subclouds"), err) < 0))
            return -1;
    }
    return 0;
}

int dc_strategy_start(const struct core *core, const json_t *note, const char *user,
                      struct change *change, char **id, struct error *err)
{
    if (check_goals_again(core_fleet(core), note, err) < 0)
        return -1;
    return start_rollout(core, note, user, change, id, err);
}

/* Refuse at its creation a strategy that could not be applied. */
static int check_startable(const struct core *core, const json_t *note, struct error *err)
{
    struct change discarded = {.now = core_now(core)};
    char *id = NULL;
    int rc = start_rollout(core, note, NULL, &discarded, &id, err);
    change_fini(&discarded);
    free(id);
    return rc;
}

json_t *dc_strategy_draft(const struct core *core, json_t *body, struct change *change,
                          struct error *err)
{
    struct strategy_draft draft = {.core = core,
                                   .type = dc_strategy_type(json_get_text(body, "type"), err),
                                   .body = body,
                                   .checks = json_array(),
                                   .subclouds = json_object(),
                                   .extra = json_object(),
                                   .replaced = json_object()};
    json_t *note = NULL;
    if (draft.type && dc_strategy_read_extra(draft.type, body, draft.extra, err) == 0 &&
        read_scope(&draft, err) == 0 && add_checks(&draft, change, err) == 0)
        note = note_of(&draft, change->now.wall_ms);
    if (note && check_startable(core, note, err) < 0)
        json_set_ref(&note, NULL);
    json_decref(draft.checks);
    json_decref(draft.subclouds);
    json_decref(draft.extra);
    json_decref(draft.replaced);
    return note;
}
