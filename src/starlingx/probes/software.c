/* The software release, and the patches on top of it. */
#include "starlingx/probes/probes.h"
#include "starlingx/services/release.h"
#include "starlingx/services/repository.h"

/* `upgrade` may be NULL. */
static void conclude_load(struct stx_op *op, json_t *upgrade)
{
    json_t *state = fact_text(upgrade, "state");
    if (upgrade)
        json_put(op->notes, "upgrade", state ? state : json_string("unknown"));
    stx_op_conclude(op, json_incref(op->notes));
}

static void take_upgrades(struct stx_op *op)
{
    conclude_load(op, json_array_get(op->reply, 0));
}

/* USM deploys patches in the same way, but those belong to the check `patching`. */
static void take_deployments(struct stx_op *op)
{
    json_t *deployment = json_array_get(op->reply, 0);
    const char *from = json_get_text(deployment, "from_release");
    const char *to = json_get_text(deployment, "to_release");
    if (!json_is_array(op->reply))
        stx_op_fail_for_key(op, "state");
    else
        conclude_load(op, from && to && usm_is_same_release(from, to) ? NULL : deployment);
}

static void take_system(struct stx_op *op)
{
    const char *version = release_in_reply(op);
    if (!version)
        return;
    json_put(op->notes, "version", fact_text(json_array_get(op->reply, 0), "software_version"));
    if (release_has_usm(version))
        stx_op_get(op, SERVICE_USM, USM_DEPLOY_PATH, take_deployments);
    else
        stx_op_list(op, SERVICE_SYSINV, "/v1/upgrade", "upgrades", take_upgrades);
}

void probe_load(struct stx_op *op)
{
    stx_op_list(op, SERVICE_SYSINV, "/v1/isystems", "isystems", take_system);
}

/* An imported load is one to upgrade to. Its patches cannot be installed yet. */
static void take_loads(struct stx_op *op)
{
    json_t *release = NULL, *load;
    size_t i;
    json_array_foreach(op->reply, i, load) {
        if (!release && text_equal(json_get_text(load, "state"), "active"))
            release = fact_text(load, "software_version");
    }
    if (release)
        stx_op_conclude(
            op, sw_patch_facts(json_object_get(op->notes, "rows"), json_string_value(release)));
    else
        stx_op_fail_for_key(op, "loads"); /* Or no patch would seem to apply. */
    json_decref(release);
}

static void take_query(struct stx_op *op)
{
    if (sw_patch_take_rows(op))
        stx_op_list(op, SERVICE_SYSINV, "/v1/loads/", "loads", take_loads);
}

static void take_releases(struct stx_op *op)
{
    json_t *rows = usm_take_rows(op);
    if (rows)
        stx_op_conclude(op, usm_facts(rows));
}

static void ask_for_patches(struct stx_op *op)
{
    if (patch_service_is_usm(op))
        stx_op_get(op, SERVICE_USM, USM_RELEASES_PATH, take_releases);
    else
        stx_op_get(op, SERVICE_PATCHING, SW_PATCH_QUERY_PATH, take_query);
}

void probe_patches(struct stx_op *op)
{
    patch_service_find(op, ask_for_patches);
}
