/* The fix for patches before release 24.09. */
#include <stdlib.h>

#include "starlingx/fixes/fixes.h"
#include "starlingx/fixes/patch_common.h"
#include "starlingx/services/alarms.h"
#include "starlingx/strategy/strategy.h"

/* About a minute for the hosts to notice a patch. The strategy is then created anyway. */
#define HOST_WAITS_MAX 10

/* The alarms that VIM passes over, and 900.103, which may briefly outlast the failed strategy that
 * raised it. Most come from patching itself, so a retry finds them. */
static const char *const harmless_alarms[] = {"100.119", "200.001", "280.002", "700.004", "900.001",
                                              "900.005", "900.101", "900.103", "900.701", NULL};

static json_t *audited_facts(const struct stx_op *op)
{
    return op->fix->order.facts;
}

/* `verb` is "apply", "remove", "delete" or "commit". */
static void post(struct stx_op *op, enum patch_fix_stage stage, const char *verb, const char *id,
                 const char *query)
{
    char *path = xasprintf("/v1/%s/%s%s", verb, id, query);
    patch_fix_write(
        op, stage, verb, id,
        (struct stx_request){.service = SERVICE_PATCHING, .method = "POST", .path = path});
    free(path);
}

/* Deletions come first, since an unreleased patch would make sw-patch refuse the commits. */
static void take_patches_to_clean_up(struct stx_op *op)
{
    json_t *rows = sw_patch_take_rows(op);
    if (!rows)
        return;
    json_t *releases = json_object_get(audited_facts(op), "releases");
    const char *release = json_string_value(json_array_get(releases, 0)), *id;
    json_t *facts = release ? sw_patch_facts(rows, release) : NULL;
    json_t *plan = patch_fix_plan(op, facts);
    json_decref(facts);
    if ((id = json_string_value(json_array_get(json_object_get(plan, "delete"), 0))))
        post(op, STAGE_FOLLOW_UP, "delete", id, "");
    else if ((id = json_string_value(json_array_get(json_object_get(plan, "commit"), 0))))
        post(op, STAGE_FOLLOW_UP, "commit", id, "");
    else
        strategy_finish(op);
}

static void clean_up(struct stx_op *op)
{
    stx_op_get(op, SERVICE_PATCHING, SW_PATCH_QUERY_PATH, take_patches_to_clean_up);
}

/* Until the hosts have heard of a change, VIM finds nothing to patch. */
static void take_hosts(struct stx_op *op)
{
    size_t i;
    json_t *host;
    json_array_foreach(op->reply, i, host) {
        if (json_get_flag(host, "interim_state") && op->fix->waits < HOST_WAITS_MAX) {
            op->fix->waits++;
            fix_wait(op, "its hosts have yet to notice the patches");
            return;
        }
    }
    strategy_create(op);
}

static void upload(struct stx_op *op, json_t *entry)
{
    patch_fix_write(
        op, STAGE_PREPARE, "upload", json_get_text(entry, "id"),
        (struct stx_request){
            .service = SERVICE_PATCHING, .method = "POST", .path = "/v1/upload", .upload = entry});
}

static void take_patches(struct stx_op *op)
{
    json_t *rows = sw_patch_take_rows(op), *entry;
    if (!rows)
        return;
    json_t *plan = json_object_get(op->notes, "plan");
    json_t *install = json_object_get(plan, "install");
    json_t *remove = patch_fix_is_prestage(op) ? NULL : json_object_get(plan, "remove");
    if ((entry = patch_first_in_state(remove, rows, "repostate", "Committed")))
        fix_fail(op, "the patch %s is committed there, so it cannot be removed",
                 json_get_text(entry, "id"));
    else if ((entry = patch_first_in_state(install, rows, "repostate", NULL)))
        upload(op, entry);
    else if (patch_fix_is_prestage(op))
        fix_end(op, FIX_DONE);
    else if ((entry = patch_first_in_state(remove, rows, "repostate", "Applied")))
        post(op, STAGE_PREPARE, "remove", json_get_text(entry, "id"),
             json_get_flag(entry, "forced") ? "?removeunremovable=yes" : "");
    else if ((entry = patch_first_in_state(install, rows, "repostate", "Available")))
        post(op, STAGE_PREPARE, "apply", json_get_text(entry, "id"), "");
    else
        stx_op_list(op, SERVICE_PATCHING, "/v1/query_hosts", "data", take_hosts);
}

static void look(struct stx_op *op)
{
    stx_op_get(op, SERVICE_PATCHING, SW_PATCH_QUERY_PATH, take_patches);
}

static void take_alarms(struct stx_op *op)
{
    json_t *alarm = patch_fix_find_alarm(op, harmless_alarms);
    if (alarm)
        patch_fix_fail_for_alarm(op, alarm);
    else
        look(op);
}

/* The plan comes from the audit and not from a fresh look, because sw-patch can show a removed
 * patch as Available while hosts still run it. */
static void prepare(struct stx_op *op)
{
    json_t *plan = patch_fix_plan(op, audited_facts(op));
    bool cleans_up = json_array_size(json_object_get(plan, "delete")) > 0 ||
                     json_array_size(json_object_get(plan, "commit")) > 0;
    if (patch_fix_is_prestage(op))
        look(op);
    else if (cleans_up && !patch_plan_changes_hosts(plan))
        strategy_skip(op);
    else
        fm_list_alarms(op, take_alarms);
}

void fix_with_sw_patch(struct stx_op *op)
{
    op->fix->prepare = prepare;
    op->fix->follow_up = clean_up;
    json_put_text(op->fix->settings, "swift-apply-type", "ignore");
    patch_fix_begin(op, "sw-patch");
}
