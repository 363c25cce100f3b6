#include "dcmanager/strategy/goal_patches.h"

#include <stdio.h>
#include <string.h>

#include "checks/patch.h"
#include "patching/lineage.h"
#include "patching/patch_progress.h"

static int check_applied(json_t *catalogue, const char *id, struct error *err)
{
    json_t *item = json_object_get(catalogue, id);
    if (!item)
        return error_as(err, ERROR_CONFLICT,
                        "%.100s is not an applied patch; upload and apply it first. Muster does no "
                        "major upgrades",
                        id);
    if (!patch_is_applied(item))
        return error_as(err, ERROR_CONFLICT,
                        "%s is not an applied patch; run `muster patch apply %s` first", id, id);
    return 0;
}

static int check_removed(json_t *catalogue, const char *id, struct error *err)
{
    json_t *item = json_object_get(catalogue, id);
    if (!item)
        return error_as(err, ERROR_CONFLICT, "Muster has no patch %.100s, so it cannot remove it",
                        id);
    if (json_get_flag(item, "dormant"))
        return error_as(err, ERROR_CONFLICT,
                        "%s was never applied in Muster, so there is nothing to remove", id);
    if (patch_is_applied(item))
        return error_as(err, ERROR_CONFLICT,
                        "%s is still an applied patch; run `muster patch remove %s` first", id, id);
    return 0;
}

static int check_release(json_t *catalogue, const char *release, struct error *err)
{
    if (!patch_is_base_release(catalogue, release) && check_applied(catalogue, release, err) < 0)
        return -1;
    const char *id;
    json_t *item;
    json_object_foreach(catalogue, id, item) {
        if (patch_is_applied(item) && patch_follows(catalogue, id, release))
            return error_as(err, ERROR_CONFLICT,
                            "the later patch %s is applied too and would be installed; name that "
                            "one, or remove it",
                            id);
    }
    return 0;
}

/* The set of patches that must go in or out together with the named one. */
static json_t *named_patches(json_t *catalogue, const json_t *extra)
{
    const char *named = json_get_text(extra, "patch_id"), *id;
    json_t *patches = json_object(), *item;
    if (!json_get_flag(extra, "remove")) {
        patch_order(catalogue, named, patches);
        return patches;
    }
    json_object_foreach(catalogue, id, item) {
        if (patch_builds_on(catalogue, id, named))
            json_put_flag(patches, id, true);
    }
    return patches;
}

typedef bool audit_test(const struct audit *audit, void *context);

/* Whether the test holds for the check's audit of the subcloud, or of one of its hosts. */
static bool any_audit(const struct subcloud *subcloud, const struct check *check, audit_test *test,
                      void *context)
{
    const struct audit *audit = index_find(&subcloud->target.audits, check->name);
    if (audit && binding_spec(audit->binding) && facts_value(&audit->facts) && test(audit, context))
        return true;
    INDEX_FOREACH(const struct host, host, &subcloud->hosts) {
        audit = index_find(&host->target.audits, check->name);
        if (audit && binding_spec(audit->binding) && facts_value(&audit->facts) &&
            test(audit, context))
            return true;
    }
    return false;
}

static bool lags_on_named(const struct audit *audit, void *extra)
{
    return patch_lags(binding_spec(audit->binding), facts_value(&audit->facts),
                      json_get_text(extra, "patch_id"));
}

static bool takes_release(const struct audit *audit, void *extra)
{
    return patch_release_suits(binding_spec(audit->binding), facts_value(&audit->facts),
                               json_get_text(extra, "release_id"));
}

bool dc_patches_concern(const struct subcloud *subcloud, const struct check *check, json_t *extra)
{
    if (json_get_text(extra, "release_id"))
        return any_audit(subcloud, check, takes_release, extra);
    return !json_get_text(extra, "patch_id") || any_audit(subcloud, check, lags_on_named, extra);
}

struct surplus {
    json_t *named; /* From named_patches(). */
    bool uploads_only;
    char id[NAME_LENGTH_MAX + 1]; /* The first other patch that the fix would touch. */
};

static bool touches_another(const struct audit *audit, void *context)
{
    static const char *const lists[] = {"install", "remove"};
    struct surplus *surplus = context;
    json_t *spec = binding_spec(audit->binding), *facts = facts_value(&audit->facts), *entry;
    json_t *work =
        (surplus->uploads_only ? patch_kind.prestage_input : patch_kind.fix_input)(spec, facts);
    for (size_t i = 0, j; i < ARRAY_LEN(lists); i++) {
        json_array_foreach(json_object_get(work, lists[i]), j, entry) {
            const char *id = json_get_text_or(entry, "id", "");
            if (!surplus->id[0] && !json_object_get(surplus->named, id))
                snprintf(surplus->id, sizeof(surplus->id), "%s", id);
        }
    }
    json_decref(work);
    return surplus->id[0] != '\0';
}

static int check_no_surplus(const struct fleet *fleet, const struct check *check,
                            const json_t *extra, const json_t *subclouds, struct error *err)
{
    struct surplus surplus = {.named = named_patches(check->spec.catalogue, extra),
                              .uploads_only = json_get_flag(extra, "upload-only")};
    int rc = 0;
    INDEX_FOREACH(const struct subcloud, subcloud, &fleet->subclouds) {
        if (rc == 0 && json_object_get(subclouds, subcloud->name) &&
            any_audit(subcloud, check, touches_another, &surplus))
            rc = error_as(err, ERROR_CONFLICT,
                          "the subcloud %s is also behind on %s, and Muster brings all its patches "
                          "in step at once. Name the patch that builds on the others, or run "
                          "`muster rollout start %s`",
                          subcloud->name, surplus.id, check->name);
    }
    json_decref(surplus.named);
    return rc;
}

int dc_patches_check(const struct fleet *fleet, const struct check *check, const json_t *extra,
                     const json_t *subclouds, struct error *err)
{
    json_t *catalogue = patching_catalogue(fleet);
    const char *release = json_get_text(extra, "release_id");
    const char *patch = json_get_text(extra, "patch_id");
    if (release)
        return check_release(catalogue, release, err);
    if (!patch)
        return 0;
    if ((json_get_flag(extra, "remove") ? check_removed : check_applied)(catalogue, patch, err) < 0)
        return -1;
    return check_no_surplus(fleet, check, extra, subclouds, err);
}
