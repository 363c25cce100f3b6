#include "patching/lineage.h"

#include <string.h>

#include "checks/patch.h"

bool patch_builds_on(json_t *catalogue, const char *id, const char *other)
{
    json_t *chain = json_object(), *item;
    patch_order(catalogue, id, chain);
    bool found = text_equal(id, other);
    json_object_foreach(chain, id, item)
        found |= json_list_has(json_object_get(json_object_get(catalogue, id), "requires"), other);
    json_decref(chain);
    return found;
}

bool patch_follows(json_t *catalogue, const char *id, const char *release)
{
    if (patch_is_same_line(release, id) && strverscmp(id, release) > 0)
        return true;
    return !text_equal(id, release) && patch_builds_on(catalogue, id, release);
}

bool patch_is_base_release(json_t *catalogue, const char *release)
{
    const char *id;
    json_t *item;
    if (json_object_get(catalogue, release) || !text_equal(strrchr(release, '.'), ".0"))
        return false;
    json_object_foreach(catalogue, id, item) {
        if (patch_follows(catalogue, id, release))
            return true;
    }
    return false;
}
