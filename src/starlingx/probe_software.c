/* The software release, and the patches on top of it. */
#include <string.h>

#include "checks/patch.h"
#include "starlingx/probes.h"

/* From this release on, sw-patch is an empty shell or gone. Before it, USM is unfinished. */
#define FIRST_USM_RELEASE "24.09"

static const char *system_version(struct errand *errand)
{
    const char *version = json_get_text(json_array_get(errand->reply, 0), "software_version");
    if (!version)
        errand_fail_for_key(errand, "software_version");
    return version;
}

static void take_upgrades(struct errand *errand)
{
    json_t *upgrade = json_array_get(errand->reply, 0), *state = fact_text(upgrade, "state");
    if (upgrade)
        json_put(errand->notes, "upgrade", state ? state : json_string("unknown"));
    errand_conclude(errand, json_incref(errand->notes));
}

static void take_system(struct errand *errand)
{
    const char *version = system_version(errand);
    if (!version)
        return;
    json_put(errand->notes, "version",
             fact_text(json_array_get(errand->reply, 0), "software_version"));
    errand_ask(errand,
               (struct question){.service = SERVICE_SYSINV,
                                 .path = "/v1/upgrade",
                                 .list = "upgrades",
                                 .may_be_missing = strverscmp(version, FIRST_USM_RELEASE) >= 0},
               take_upgrades);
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

/* Any state that is neither wholly in nor wholly out counts as partial, and is named. */
static void note_patch(json_t *patches, const char *id, json_t *row, const char *state_key)
{
    static const char *const in[] = {"Applied", "Committed", "deployed", "committed", NULL};
    static const char *const out[] = {"Available", "available",     "unavailable",
                                      "uploading", "upload-failed", NULL};
    const char *state = json_get_text(row, state_key);
    if (text_find(in, state) >= 0)
        json_put(patches, id, json_pack("{ss}", "state", "installed"));
    else if (text_find(out, state) < 0)
        json_put(patches, id,
                 json_pack("{ss so}", "state", "partial", "detail", fact_text(row, state_key)));
}

/* Start the facts from {ID: row}. Returns false if that ended the errand. */
static bool note_patches(struct errand *errand, json_t *rows, const char *state_key)
{
    json_t *patches = json_object(), *row;
    json_put_text(errand->notes, "payload", "ostree");
    json_put(errand->notes, "patches", patches);
    json_put(errand->notes, "releases", json_array());
    const char *id;
    json_object_foreach(rows, id, row) {
        if (!json_get_text(row, state_key) || strlen(id) > NAME_LENGTH_MAX) {
            errand_fail_for_key(errand, state_key);
            return false;
        }
        note_patch(patches, id, row, state_key);
    }
    if (json_object_size(patches) <= PATCHES_MAX)
        return true;
    errand_fail(errand, "it has more than %d patches", PATCHES_MAX);
    return false;
}

static void conclude_with_releases(struct errand *errand, const char *key)
{
    if (json_array_size(json_object_get(errand->notes, "releases")) == 0)
        errand_fail_for_key(errand, key); /* Or no patch would seem to apply. */
    else
        errand_conclude(errand, json_incref(errand->notes));
}

/* An imported load is one to upgrade to. Its patches cannot be installed yet. */
static void take_loads(struct errand *errand)
{
    size_t i;
    json_t *load, *releases = json_object_get(errand->notes, "releases");
    json_array_foreach(errand->reply, i, load) {
        if (text_equal(json_get_text(load, "state"), "active") && json_array_size(releases) == 0)
            json_array_append_new(releases, fact_text(load, "software_version"));
    }
    conclude_with_releases(errand, "loads");
}

static void take_query(struct errand *errand)
{
    json_t *rows = json_object_get(errand->reply, "pd");
    if (!json_is_object(rows))
        errand_fail_for_key(errand, "pd");
    else if (note_patches(errand, rows, "patchstate"))
        errand_list(errand, SERVICE_SYSINV, "/v1/loads/", "loads", take_loads);
}

static void ask_sw_patch(struct errand *errand)
{
    errand_get(errand, SERVICE_PATCHING, "/v1/query", take_query);
}

json_t *usm_releases_by_id(json_t *reply)
{
    json_t *rows = json_object(), *row;
    size_t i;
    json_array_foreach(reply, i, row)
        json_object_set(rows, json_get_text(row, "release_id"), row);
    if (json_is_array(reply) && json_object_size(rows) == json_array_size(reply))
        return rows;
    json_decref(rows);
    return NULL;
}

/* A version is MAJOR.MINOR.PATCH. The one that ends in .0 is the release itself, and no patch. */
static void note_usm_release(struct errand *errand)
{
    json_t *patches = json_object_get(errand->notes, "patches"), *row;
    const char *highest = NULL;
    size_t i;
    json_array_foreach(errand->reply, i, row) {
        const char *id = json_get_text(row, "release_id");
        const char *version = json_get_text_or(row, "sw_version", ""), *dot = strrchr(version, '.');
        if (!dot || strlen(version) > NAME_LENGTH_MAX ||
            !text_equal(json_get_text(json_object_get(patches, id), "state"), "installed"))
            continue;
        if (!highest || strverscmp(version, highest) > 0)
            highest = version;
        if (text_equal(dot, ".0"))
            json_object_del(patches, id);
    }
    if (highest)
        json_array_append_new(json_object_get(errand->notes, "releases"),
                              json_stringn(highest, (size_t)(strrchr(highest, '.') - highest)));
}

static void take_releases(struct errand *errand)
{
    json_t *rows = usm_releases_by_id(errand->reply);
    if (!rows) {
        errand_fail_for_key(errand, "release_id");
    } else if (note_patches(errand, rows, "state")) {
        note_usm_release(errand);
        conclude_with_releases(errand, "sw_version");
    }
    json_decref(rows);
}

static void ask_usm(struct errand *errand)
{
    errand_get(errand, SERVICE_USM, "/v1/release", take_releases);
}

void probe_patches(struct errand *errand)
{
    choose_patch_service(errand, ask_sw_patch, ask_usm);
}
