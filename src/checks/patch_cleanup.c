/* What a StarlingX subcloud has yet to delete or commit, so that its store follows the catalogue.
 */
#include "checks/patch.h"

struct sweep {
    json_t *stored;
    json_t *deleted; /* From the catalogue. Any other may be the only copy, and is left alone. */
    json_t *goes;    /* {ID: whether it is deleted}, for each patch that has been considered. */
    json_t *order;
};

/* A patch goes only after all those that require it, since USM refuses otherwise. It counts as
 * staying while they are considered, which ends a circle of requirements. */
static bool consider(struct sweep *sweep, const char *id)
{
    json_t *dependents = json_object_get(sweep->stored, id);
    if (!dependents || !json_object_get(sweep->deleted, id) || json_object_get(sweep->goes, id))
        return json_get_flag(sweep->goes, id);
    json_put_flag(sweep->goes, id, false);
    for (size_t i = 0; i < json_array_size(dependents); i++) {
        if (!consider(sweep, json_string_value(json_array_get(dependents, i))))
            return false;
    }
    json_put_flag(sweep->goes, id, true);
    json_array_append_new(sweep->order, json_text(id));
    return true;
}

static void find_deletions(struct sweep *sweep)
{
    size_t count = json_object_size(sweep->stored);
    if (count == 0 || count > PATCHES_MAX) /* That bounds the recursion. */
        return;
    const char *id;
    json_t *dependents;
    json_object_foreach(sweep->stored, id, dependents)
        consider(sweep, id);
}

static json_t *find_commits(json_t *spec, json_t *facts)
{
    json_t *ids = json_array(), *uncommitted = json_object_get(facts, "uncommitted"), *entry;
    size_t i;
    json_array_foreach(json_object_get(spec, "wanted"), i, entry) {
        if (json_get_flag(entry, "committed") &&
            json_object_get(uncommitted, json_get_text(entry, "id")))
            json_array_append(ids, json_object_get(entry, "id"));
    }
    return ids;
}

static json_t *find_blocker(const struct sweep *sweep, json_t *facts)
{
    size_t i;
    json_t *id;
    json_array_foreach(json_object_get(facts, "unreleased"), i, id) {
        if (!json_get_flag(sweep->goes, json_string_value(id)))
            return id;
    }
    return NULL;
}

json_t *patch_cleanup(json_t *spec, json_t *facts)
{
    struct sweep sweep = {json_object_get(facts, "stored"), json_object_get(spec, "deleted"),
                          json_object(), json_array()};
    find_deletions(&sweep);
    json_t *commits = find_commits(spec, facts);
    json_t *blocker = json_array_size(commits) ? find_blocker(&sweep, facts) : NULL;
    if (blocker)
        json_array_clear(commits);
    json_decref(sweep.goes);
    return json_pack("{so so sO*}", "delete", sweep.order, "commit", commits, "blocker", blocker);
}
