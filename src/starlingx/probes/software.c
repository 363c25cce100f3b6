/* The software release, and the patches on top of it. */
#include <string.h>

#include "starlingx/probes/probes.h"
#include "starlingx/services/repository.h"

/* From this release on, sw-patch is an empty shell or gone, and so are sysinv's upgrades. Before
 * it, USM is unfinished. */
#define FIRST_USM_RELEASE "24.09"

static const char *system_version(struct errand *errand)
{
    const char *version = json_get_text(json_array_get(errand->reply, 0), "software_version");
    if (!version)
        errand_fail_for_key(errand, "software_version");
    return version;
}

/* `upgrade` may be NULL. */
static void conclude_load(struct errand *errand, json_t *upgrade)
{
    json_t *state = fact_text(upgrade, "state");
    if (upgrade)
        json_put(errand->notes, "upgrade", state ? state : json_string("unknown"));
    errand_conclude(errand, json_incref(errand->notes));
}

static void take_upgrades(struct errand *errand)
{
    conclude_load(errand, json_array_get(errand->reply, 0));
}

/* USM deploys patches in the same way, but those are the affair of `patching`. */
static void take_deployments(struct errand *errand)
{
    json_t *deployment = json_array_get(errand->reply, 0);
    const char *from = json_get_text(deployment, "from_release");
    const char *to = json_get_text(deployment, "to_release");
    if (!json_is_array(errand->reply))
        errand_fail_for_key(errand, "state");
    else
        conclude_load(errand, from && to && usm_is_same_release(from, to) ? NULL : deployment);
}

static void take_system(struct errand *errand)
{
    const char *version = system_version(errand);
    if (!version)
        return;
    json_put(errand->notes, "version",
             fact_text(json_array_get(errand->reply, 0), "software_version"));
    if (strverscmp(version, FIRST_USM_RELEASE) >= 0)
        errand_get(errand, SERVICE_USM, USM_DEPLOY_PATH, take_deployments);
    else
        errand_list(errand, SERVICE_SYSINV, "/v1/upgrade", "upgrades", take_upgrades);
}

void probe_load(struct errand *errand)
{
    errand_list(errand, SERVICE_SYSINV, "/v1/isystems", "isystems", take_system);
}

static void choose_by_release(struct errand *errand)
{
    const char *version = system_version(errand);
    if (version)
        (strverscmp(version, FIRST_USM_RELEASE) >= 0 ? errand->with_usm
                                                     : errand->with_sw_patch)(errand);
}

static void choose_by_catalog(struct errand *errand)
{
    char *const *addresses = errand->catalog.addresses;
    if (addresses[SERVICE_USM] && addresses[SERVICE_PATCHING])
        errand_list(errand, SERVICE_SYSINV, "/v1/isystems", "isystems", choose_by_release);
    else
        (addresses[SERVICE_USM] ? errand->with_usm : errand->with_sw_patch)(errand);
}

void choose_patch_service(struct errand *errand, errand_step *with_sw_patch, errand_step *with_usm)
{
    errand->with_sw_patch = with_sw_patch;
    errand->with_usm = with_usm;
    errand_log_in(errand, choose_by_catalog);
}

/* An imported load is one to upgrade to. Its patches cannot be installed yet. */
static void take_loads(struct errand *errand)
{
    json_t *release = NULL, *load;
    size_t i;
    json_array_foreach(errand->reply, i, load) {
        if (!release && text_equal(json_get_text(load, "state"), "active"))
            release = fact_text(load, "software_version");
    }
    if (release)
        errand_conclude(errand, sw_patch_facts(json_object_get(errand->notes, "rows"),
                                               json_string_value(release)));
    else
        errand_fail_for_key(errand, "loads"); /* Or no patch would seem to apply. */
    json_decref(release);
}

static void take_query(struct errand *errand)
{
    if (sw_patch_take_rows(errand))
        errand_list(errand, SERVICE_SYSINV, "/v1/loads/", "loads", take_loads);
}

static void ask_sw_patch(struct errand *errand)
{
    errand_get(errand, SERVICE_PATCHING, SW_PATCH_QUERY_PATH, take_query);
}

static void take_releases(struct errand *errand)
{
    json_t *rows = usm_take_rows(errand);
    if (rows)
        errand_conclude(errand, usm_facts(rows));
}

static void ask_usm(struct errand *errand)
{
    errand_get(errand, SERVICE_USM, USM_RELEASES_PATH, take_releases);
}

void probe_patches(struct errand *errand)
{
    choose_patch_service(errand, ask_sw_patch, ask_usm);
}
