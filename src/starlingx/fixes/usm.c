/* The fix for patches from release 24.09 on. */
#include <stdlib.h>

#include "starlingx/fixes/fixes.h"
#include "starlingx/fixes/patch_common.h"
#include "starlingx/services/alarms.h"
#include "starlingx/services/usm_goal.h"
#include "starlingx/strategy/strategy.h"
#include "starlingx/strategy/vim.h"

/* The alarms that the VIM of some release passes over, and 900.203, which may briefly outlast the
 * failed strategy that raised it. The 900.02x come from a deployment itself, so a retry finds them.
 * A subcloud that minds one of these says so before it changes a host. */
static const char *const harmless_alarms[] = {
    "100.119", "200.001", "200.003", "250.001", "280.001", "280.002", "280.003",
    "280.004", "280.005", "700.004", "750.006", "900.004", "900.005", "900.007",
    "900.020", "900.021", "900.022", "900.023", "900.201", "900.202", "900.203",
    "900.231", "900.401", "900.402", "900.701", NULL};

/* The plan for the releases in the reply, and "open" if a deployment is. NULL if the operation has
 * failed. */
static json_t *take_plan(struct stx_op *op)
{
    json_t *rows = usm_take_rows(op);
    if (!rows)
        return NULL;
    json_t *facts = usm_facts(rows), *plan = patch_fix_plan(op, facts);
    json_put_flag(plan, "open", json_object_get(facts, "deployment") != NULL);
    json_decref(facts);
    return plan;
}

static void delete_release(struct stx_op *op, enum patch_fix_stage stage, const char *id)
{
    char *path = xasprintf(USM_RELEASES_PATH "/%s", id);
    patch_fix_write(op, stage, "delete", id,
                    (struct stx_request){.service = SERVICE_USM, .method = "DELETE", .path = path});
    free(path);
}

static void leave_rest_to_rollout(struct stx_op *op)
{
    fix_end(op, FIX_NOT_STARTED);
}

/* A fix that was resumed after a restart has the catalogue as it is now, and a change to that has
 * paused the rollout. So only the rollout may decide on a further deployment. */
static void deploy_again(struct stx_op *op)
{
    struct stx_fix *fix = op->fix;
    const char *deployed = json_get_text(fix->settings, "release");
    bool was_resumed = fix->claim == CLAIM_OURS && !deployed;
    if (was_resumed && !fix->abort) {
        vim_delete(op, fix->strategy, leave_rest_to_rollout);
        return;
    }
    free(fix->last_write);
    fix->last_write = deployed ? xasprintf("deploy %s", deployed) : NULL;
    strategy_repeat(op);
}

static void take_releases_afterwards(struct stx_op *op)
{
    json_t *plan = take_plan(op);
    if (!plan)
        return;
    const char *stray = json_string_value(json_array_get(json_object_get(plan, "delete"), 0));
    if (patch_plan_changes_hosts(plan))
        deploy_again(op);
    else if (stray)
        delete_release(op, STAGE_FOLLOW_UP, stray);
    else
        strategy_finish(op);
}

static void follow_up(struct stx_op *op)
{
    stx_op_get(op, SERVICE_USM, USM_RELEASES_PATH, take_releases_afterwards);
}

static void deploy(struct stx_op *op, json_t *rows, json_t *plan)
{
    struct error err;
    json_t *goal =
        (json_get_flag(plan, "open") ? usm_goal_to_resume : usm_goal_to_start)(rows, plan, &err);
    const char *id = json_get_text(goal, "release_id");
    if (!goal) {
        fix_fail(op, "%s", err.text);
    } else if (patch_fix_last_wrote(op, "deploy", id)) {
        fix_fail(op,
                 "the strategy for %s succeeded, but USM does not show it; see `software list` "
                 "there",
                 id);
    } else {
        json_put_text(op->fix->settings, "release", id);
        strategy_create(op);
    }
}

static bool is_uploading(json_t *rows)
{
    const char *id;
    json_t *row;
    json_object_foreach(rows, id, row) {
        if (text_equal(json_get_text(row, "state"), "uploading"))
            return true;
    }
    return false;
}

/* Returns false if USM has all these patches already. The newest USM unpacks a patch after it has
 * answered, takes no other meanwhile, and takes a failed one again only once that is deleted. */
static bool upload_next(struct stx_op *op, json_t *rows, json_t *install)
{
    json_t *missing = patch_first_in_state(install, rows, "state", NULL);
    const char *failed =
        json_get_text(patch_first_in_state(install, rows, "state", "upload-failed"), "id");
    if (failed && patch_fix_last_wrote(op, "upload", failed))
        fix_fail(op, "USM could not unpack the patch %s; see /var/log/software.log there", failed);
    else if (failed)
        delete_release(op, STAGE_PREPARE, failed);
    else if (missing ? is_uploading(rows)
                     : patch_first_in_state(install, rows, "state", "uploading") != NULL)
        fix_wait(op, "USM is still taking in a patch");
    else if (missing)
        patch_fix_write(op, STAGE_PREPARE, "upload", json_get_text(missing, "id"),
                        (struct stx_request){.service = SERVICE_USM,
                                             .method = "POST",
                                             .path = USM_RELEASES_PATH,
                                             .upload = missing});
    else
        return false;
    return true;
}

static void take_releases(struct stx_op *op)
{
    json_t *plan = take_plan(op);
    if (!plan)
        return;
    json_t *rows = json_object_get(op->notes, "rows");
    json_t *install = json_object_get(plan, "install");
    json_t *alarm = json_object_get(op->notes, "alarm");
    bool is_open = json_get_flag(plan, "open");
    if (patch_fix_is_prestage(op)) {
        if (!upload_next(op, rows, install))
            fix_end(op, FIX_DONE);
    } else if (!is_open && !patch_plan_changes_hosts(plan)) {
        strategy_skip(op);
    } else if (json_is_object(alarm)) {
        patch_fix_fail_for_alarm(op, alarm);
    } else if (is_open || !upload_next(op, rows, install)) {
        deploy(op, rows, plan);
    }
}

static void look(struct stx_op *op)
{
    stx_op_get(op, SERVICE_USM, USM_RELEASES_PATH, take_releases);
}

/* An alarm matters only if the releases then show that hosts must change. */
static void take_alarms(struct stx_op *op)
{
    json_put(op->notes, "alarm", json_incref(patch_fix_find_alarm(op, harmless_alarms)));
    look(op);
}

static void ask_for_alarms(struct stx_op *op)
{
    fm_list_alarms(op, take_alarms);
}

void fix_with_usm(struct stx_op *op)
{
    struct stx_fix *fix = op->fix;
    fix->prepare = patch_fix_is_prestage(op) ? look : ask_for_alarms;
    fix->follow_up = follow_up;
    json_put_flag(fix->settings, "rollback", false);
    json_put_flag(fix->settings, "delete", true); /* Or the deployment would stay open. */
    patch_fix_begin(op, "sw-upgrade");
}
