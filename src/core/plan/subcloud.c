#include "core/plan/subcloud.h"

#include <stdlib.h>

#include "core/model/state.h"
#include "core/plan/guards.h"
#include "core/spec/fleet_file.h"

void change_describe_target(struct change *change, const char *type, const char *subcloud,
                            const char *host, const char *verb)
{
    char *entity = entity_named(subcloud, host);
    change_describe(change, type, entity, "%s %s %s%s%s", verb, host ? "host" : "subcloud",
                    subcloud, host ? "/" : "", host ? host : "");
    free(entity);
}

json_t *merge_patch_apply(json_t *base, json_t *patch)
{
    json_t *result = json_is_object(base) ? json_copy(base) : json_object(), *value;
    const char *key;
    json_object_foreach(patch, key, value) {
        if (json_is_null(value))
            json_object_del(result, key);
        else if (json_is_object(value) && json_is_object(json_object_get(result, key)))
            json_put(result, key, merge_patch_apply(json_object_get(result, key), value));
        else if (json_is_object(value))
            json_put(result, key, merge_patch_apply(NULL, value));
        else
            json_object_set(result, key, value);
    }
    return result;
}

static int check_fit(const struct core *core, const struct subcloud *old, json_t *spec,
                     struct error *err)
{
    if (!fleet_group(&core->fleet, json_get_text_or(spec, "group", DEFAULT_GROUP), err)) {
        err->kind = ERROR_INVALID;
        return error_within(err, "group");
    }
    if (subcloud_check_timezone(core, old, spec, err) < 0)
        return -1;
    return old ? subcloud_check_access(old, spec, err)
               : section_size_validate(SECTION_SUBCLOUDS, core->fleet.subclouds.count + 1, err);
}

static int put_subcloud(const struct core *core, const char *name, json_t *written,
                        struct change *change, struct error *err)
{
    const struct subcloud *old = index_find(&core->fleet.subclouds, name);
    json_t *spec = subcloud_spec_read(written, err);
    int rc = spec ? check_fit(core, old, spec, err) : -1;
    if (rc == 0 && !(old && json_equal(old->spec.json, spec)))
        batch_put(&change->batch, json_incref(spec), SUBCLOUD_KEY, name);
    json_decref(spec);
    return rc < 0 ? error_prefix(err, "subcloud %s", name) : 0;
}

int plan_subcloud_add(const struct core *core, const char *name, json_t *written,
                      struct change *change, struct error *err)
{
    if (name_check("subcloud", name, err) < 0)
        return -1;
    if (index_find(&core->fleet.subclouds, name))
        return error_as(err, ERROR_CONFLICT, "the subcloud %s already exists", name);
    change_describe_target(change, "subcloud-added", name, NULL, "added");
    return put_subcloud(core, name, written, change, err);
}

int merge_patch_check(json_t *patch, struct error *err)
{
    return json_is_object(patch) ? 0
                                 : error_invalid(err, "an update is an object of the keys to set");
}

int plan_subcloud_update(const struct core *core, const char *name, json_t *patch,
                         struct change *change, struct error *err)
{
    const struct subcloud *subcloud = fleet_subcloud(&core->fleet, name, err);
    if (!subcloud || merge_patch_check(patch, err) < 0)
        return -1;
    const char *management = json_get_text(patch, "management");
    char *verb = management ? xasprintf("set to %s the", management) : xstrdup("updated");
    change_describe_target(change, "subcloud-updated", name, NULL, verb);
    free(verb);

    json_t *written = merge_patch_apply(subcloud->spec.json, patch);
    int rc = put_subcloud(core, name, written, change, err);
    json_decref(written);
    return rc;
}

int plan_subcloud_delete(const struct core *core, const char *name, struct change *change,
                         struct error *err)
{
    if (!fleet_subcloud(&core->fleet, name, err))
        return -1;
    batch_delete(&change->batch, SUBCLOUD_KEY, name);
    change_describe_target(change, "subcloud-deleted", name, NULL, "deleted");
    return 0;
}
