/* The fix for patches before release 24.09. */
#include <stdlib.h>

#include "starlingx/fixes/patch_common.h"
#include "starlingx/probes/probes.h"

#define HOST_WAITS_MAX 10 /* About a minute. */

/* Those that VIM passes over, and 900.103, which may briefly outlast the failed strategy that
 * raised it. Most come from patching itself, so a retry finds them. */
static const char *const harmless_alarms[] = {"100.119", "200.001", "280.002", "700.004", "900.001",
                                              "900.005", "900.101", "900.103", "900.701", NULL};

static json_t *audited_facts(const struct errand *errand)
{
    return json_object_get(errand->fix->order, "facts");
}

/* `verb` is "apply", "remove", "delete" or "commit". */
static void post(struct errand *errand, enum patch_fix_stage stage, const char *verb,
                 const char *id, const char *query)
{
    char *path = xasprintf("/v1/%s/%s%s", verb, id, query);
    patch_fix_write(errand, stage, verb, id,
                    (struct question){.service = SERVICE_PATCHING, .method = "POST", .path = path});
    free(path);
}

/* Deletions come first, since an unreleased patch would make sw-patch refuse the commits. */
static void take_patches_to_clean_up(struct errand *errand)
{
    json_t *rows = sw_patch_take_rows(errand);
    if (!rows)
        return;
    json_t *releases = json_object_get(audited_facts(errand), "releases");
    const char *release = json_string_value(json_array_get(releases, 0)), *id;
    json_t *facts = release ? sw_patch_facts(rows, release) : NULL;
    json_t *plan = patch_fix_plan(errand, facts);
    json_decref(facts);
    if ((id = json_string_value(json_array_get(json_object_get(plan, "delete"), 0))))
        post(errand, STAGE_FOLLOW_UP, "delete", id, "");
    else if ((id = json_string_value(json_array_get(json_object_get(plan, "commit"), 0))))
        post(errand, STAGE_FOLLOW_UP, "commit", id, "");
    else
        strategy_finish(errand);
}

static void clean_up(struct errand *errand)
{
    errand_get(errand, SERVICE_PATCHING, SW_PATCH_QUERY_PATH, take_patches_to_clean_up);
}

/* Until the hosts have heard of a change, VIM finds nothing to patch. */
static void take_hosts(struct errand *errand)
{
    size_t i;
    json_t *host;
    json_array_foreach(errand->reply, i, host) {
        if (json_get_flag(host, "interim_state") && errand->fix->waits < HOST_WAITS_MAX) {
            errand->fix->waits++;
            fix_wait(errand, "its hosts have yet to notice the patches");
            return;
        }
    }
    strategy_create(errand);
}

static void upload(struct errand *errand, json_t *entry)
{
    patch_fix_write(
        errand, STAGE_PREPARE, "upload", json_get_text(entry, "id"),
        (struct question){
            .service = SERVICE_PATCHING, .method = "POST", .path = "/v1/upload", .upload = entry});
}

static void take_patches(struct errand *errand)
{
    json_t *rows = sw_patch_take_rows(errand), *entry;
    if (!rows)
        return;
    json_t *plan = json_object_get(errand->notes, "plan");
    json_t *install = json_object_get(plan, "install");
    json_t *remove = patch_fix_is_prestage(errand) ? NULL : json_object_get(plan, "remove");
    if ((entry = patch_first_in_state(remove, rows, "repostate", "Committed")))
        fix_fail(errand, "the patch %s is committed there, so it cannot be removed",
                 json_get_text(entry, "id"));
    else if ((entry = patch_first_in_state(install, rows, "repostate", NULL)))
        upload(errand, entry);
    else if (patch_fix_is_prestage(errand))
        fix_end(errand, FIX_DONE);
    else if ((entry = patch_first_in_state(remove, rows, "repostate", "Applied")))
        post(errand, STAGE_PREPARE, "remove", json_get_text(entry, "id"),
             json_get_flag(entry, "forced") ? "?removeunremovable=yes" : "");
    else if ((entry = patch_first_in_state(install, rows, "repostate", "Available")))
        post(errand, STAGE_PREPARE, "apply", json_get_text(entry, "id"), "");
    else
        errand_list(errand, SERVICE_PATCHING, "/v1/query_hosts", "data", take_hosts);
}

static void look(struct errand *errand)
{
    errand_get(errand, SERVICE_PATCHING, SW_PATCH_QUERY_PATH, take_patches);
}

static void take_alarms(struct errand *errand)
{
    json_t *alarm = patch_fix_find_alarm(errand, harmless_alarms);
    if (alarm)
        patch_fix_fail_for_alarm(errand, alarm);
    else
        look(errand);
}

/* The plan comes from the audit and not from a fresh look, because sw-patch can show a removed
 * patch as Available while hosts still run it. */
static void prepare(struct errand *errand)
{
    json_t *plan = patch_fix_plan(errand, audited_facts(errand));
    bool cleans_up = json_array_size(json_object_get(plan, "delete")) > 0 ||
                     json_array_size(json_object_get(plan, "commit")) > 0;
    if (patch_fix_is_prestage(errand))
        look(errand);
    else if (cleans_up && !patch_plan_changes_hosts(plan))
        strategy_skip(errand);
    else
        errand_list(errand, SERVICE_FM, ALARMS_PATH, "alarms", take_alarms);
}

void fix_with_sw_patch(struct errand *errand)
{
    errand->fix->prepare = prepare;
    errand->fix->follow_up = clean_up;
    json_put_text(errand->fix->settings, "swift-apply-type", "ignore");
    patch_fix_begin(errand, "sw-patch");
}
