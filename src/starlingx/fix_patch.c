/* Brings the subcloud's own patch repository into line, so that a strategy can install from it.
 *
 * Writes go one patch at a time, each after a fresh look: given several, sw-patch silently drops
 * some, and it can skip one and still report success. */
#include <stdlib.h>
#include <string.h>

#include "checks/patch.h"
#include "starlingx/fix.h"
#include "starlingx/probes.h"

#define PATCHING_ALARM "900.001" /* "Patching in progress", which an earlier try may have left. */
#define HOST_WAITS_MAX 10        /* About a minute. */

static bool is_prestage(const struct errand *errand)
{
    return json_get_flag(errand->fix->order, "prestage");
}

/* "install" or "remove", each in the order to follow. */
static json_t *entries(const struct errand *errand, const char *list)
{
    return json_object_get(json_object_get(errand->notes, "plan"), list);
}

static void look_at_repository(struct errand *errand);

static void written(struct errand *errand)
{
    xstrset(&errand->fix->last_write, json_get_text(errand->notes, "write"));
    look_at_repository(errand);
}

static bool uses_usm(const struct errand *errand)
{
    return json_get_flag(errand->notes, "usm");
}

/* `verb` is "upload", "apply" or "remove". */
static void write_patch(struct errand *errand, const char *verb, json_t *entry)
{
    const char *id = json_get_text(entry, "id");
    json_put(errand->notes, "write", json_sprintf("%s %s", verb, id));
    if (text_equal(json_get_text(errand->notes, "write"), errand->fix->last_write)) {
        fix_fail(errand, "it agreed to %s the patch %s, but did not; try that on the subcloud",
                 verb, id);
        return;
    }
    bool uploads = text_equal(verb, "upload");
    char *path = uploads ? xstrdup(uses_usm(errand) ? "/v1/release" : "/v1/upload")
                         : xasprintf("/v1/%s/%s", verb, id);
    errand_ask(errand,
               (struct question){.service = uses_usm(errand) ? SERVICE_USM : SERVICE_PATCHING,
                                 .method = "POST",
                                 .path = path,
                                 .upload = uploads ? entry : NULL},
               written);
    free(path);
}

/* The first entry whose row has this state; NULL stands for no row. */
static json_t *first_in_state(json_t *list, json_t *rows, const char *key, const char *state)
{
    size_t i;
    json_t *entry;
    json_array_foreach(list, i, entry) {
        json_t *row = json_object_get(rows, json_get_text(entry, "id"));
        if (state ? text_equal(json_get_text(row, key), state) : !row)
            return entry;
    }
    return NULL;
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

static void take_patches(struct errand *errand)
{
    json_t *rows = json_object_get(errand->reply, "pd"), *entry;
    json_t *install = entries(errand, "install"), *remove = entries(errand, "remove");
    if (!json_is_object(rows))
        errand_fail_for_key(errand, "pd");
    else if ((entry = first_in_state(remove, rows, "repostate", "Committed")))
        fix_fail(errand, "the patch %s is committed there, so it cannot be removed",
                 json_get_text(entry, "id"));
    else if ((entry = first_in_state(install, rows, "repostate", NULL)))
        write_patch(errand, "upload", entry);
    else if (is_prestage(errand))
        fix_end(errand, FIX_DONE);
    else if ((entry = first_in_state(remove, rows, "repostate", "Applied")))
        write_patch(errand, "remove", entry);
    else if ((entry = first_in_state(install, rows, "repostate", "Available")))
        write_patch(errand, "apply", entry);
    else
        errand_list(errand, SERVICE_PATCHING, "/v1/query_hosts", "data", take_hosts);
}

static bool is_listed(json_t *list, const char *id)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (text_equal(json_get_text(json_array_get(list, i), "id"), id))
            return true;
    }
    return false;
}

static const char *version_of(json_t *row)
{
    return json_get_text_or(row, "sw_version", "");
}

/* USM's releases form one line, and a deploy moves the subcloud to a point on it, up or down. This
 * is the highest that it should have. */
static json_t *release_to_deploy(const struct errand *errand, json_t *rows)
{
    static const char *const held[] = {"deployed", "committed", NULL};
    json_t *best = NULL, *row;
    const char *id;
    json_object_foreach(rows, id, row) {
        bool stays = text_find(held, json_get_text(row, "state")) >= 0 &&
                     !is_listed(entries(errand, "remove"), id);
        if ((stays || is_listed(entries(errand, "install"), id)) &&
            (!best || strverscmp(version_of(row), version_of(best)) > 0))
            best = row;
    }
    return best;
}

static void deploy(struct errand *errand, json_t *rows)
{
    json_t *goal = release_to_deploy(errand, rows), *entry;
    size_t i;
    json_array_foreach(entries(errand, "remove"), i, entry) {
        const char *id = json_get_text(entry, "id");
        if (!goal || strverscmp(version_of(json_object_get(rows, id)), version_of(goal)) < 0) {
            fix_fail(errand, "USM cannot remove %s while a later release stays", id);
            return;
        }
    }
    if (!goal) {
        errand_fail_for_key(errand, "state");
        return;
    }
    json_object_set(errand->fix->settings, "release", json_object_get(goal, "release_id"));
    strategy_create(errand);
}

static void take_releases(struct errand *errand)
{
    json_t *rows = usm_releases_by_id(errand->reply), *entry;
    json_t *install = entries(errand, "install");
    if (!rows)
        errand_fail_for_key(errand, "release_id");
    else if ((entry = first_in_state(install, rows, "state", NULL)) ||
             (entry = first_in_state(install, rows, "state", "upload-failed")))
        write_patch(errand, "upload", entry);
    else if (first_in_state(install, rows, "state", "uploading"))
        fix_wait(errand, "USM is still taking in a patch");
    else if (is_prestage(errand))
        fix_end(errand, FIX_DONE);
    else
        deploy(errand, rows);
    json_decref(rows);
}

static void look_at_repository(struct errand *errand)
{
    if (uses_usm(errand))
        errand_get(errand, SERVICE_USM, "/v1/release", take_releases);
    else
        errand_get(errand, SERVICE_PATCHING, "/v1/query", take_patches);
}

static void take_alarms(struct errand *errand)
{
    size_t i;
    json_t *alarm;
    json_array_foreach(errand->reply, i, alarm) {
        const char *id = json_get_text_or(alarm, "alarm_id", "");
        if (text_equal(json_get_text(alarm, "mgmt_affecting"), "True") &&
            !text_equal(id, PATCHING_ALARM)) {
            fix_fail(errand, "it has the management-affecting alarm %.20s: %.300s", id,
                     json_get_text_or(alarm, "reason_text", ""));
            return;
        }
    }
    look_at_repository(errand);
}

static void prepare(struct errand *errand)
{
    json_t *order = errand->fix->order;
    json_put(errand->notes, "plan",
             (is_prestage(errand) ? patch_kind.prestage : patch_kind.fix)(
                 json_object_get(order, "spec"), json_object_get(order, "facts")));
    if (is_prestage(errand))
        look_at_repository(errand);
    else
        errand_list(errand, SERVICE_FM, ALARMS_PATH, "alarms", take_alarms);
}

static void begin(struct errand *errand, const char *strategy)
{
    struct stx_fix *fix = errand->fix;
    fix->strategy = strategy;
    fix->prepare = prepare;
    json_put_text(fix->settings, "controller-apply-type", "serial");
    if (!is_prestage(errand))
        strategy_drive(errand);
    else if (fix->claim == CLAIM_RESUMED)
        fix_end(errand, FIX_NOT_STARTED);
    else
        prepare(errand);
}

static void begin_with_sw_patch(struct errand *errand)
{
    json_put_text(errand->fix->settings, "swift-apply-type", "ignore");
    begin(errand, "sw-patch");
}

static void begin_with_usm(struct errand *errand)
{
    json_put_flag(errand->notes, "usm", true);
    json_put_flag(errand->fix->settings, "rollback", false);
    json_put_flag(errand->fix->settings, "delete", true); /* Or the deploy would stay open. */
    begin(errand, "sw-upgrade");
}

void fix_patches(struct errand *errand)
{
    if (json_get_flag(errand->fix->order, "finalize"))
        fix_close_deployment(errand);
    else
        choose_patch_service(errand, begin_with_sw_patch, begin_with_usm);
}
