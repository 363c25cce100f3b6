#include "checks/patch_cleanup.h"

#include "checks/patch.h"

struct deletion_plan {
    json_t *stored;
    /* Deleted from the catalogue. Any other patch may be the only copy, and stays. */
    json_t *deleted;
    json_t *goes; /* {ID: whether it is deleted}, for each patch that has been considered. */
    json_t *order;
};

/* A patch goes only after all those that require it, since USM refuses otherwise. It counts as
 * staying while they are considered, which ends a circle of requirements. */
static bool consider(struct deletion_plan *plan, const char *id)
{
    json_t *dependents = json_object_get(plan->stored, id);
    if (!dependents || !json_object_get(plan->deleted, id) || json_object_get(plan->goes, id))
        return json_get_flag(plan->goes, id);
    json_put_flag(plan->goes, id, false);
    for (size_t i = 0; i < json_array_size(dependents); i++) {
        if (!consider(plan, json_string_value(json_array_get(dependents, i))))
            return false;
    }
    json_put_flag(plan->goes, id, true);
    json_array_append_new(plan->order, json_text(id));
    return true;
}

static void find_deletions(struct deletion_plan *plan)
{
    size_t count = json_object_size(plan->stored);
    if (count == 0 || count > PATCHES_MAX) /* That bounds the recursion. */
        return;
    const char *id;
    json_t *dependents;
    json_object_foreach(plan->stored, id, dependents)
        consider(plan, id);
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

static json_t *find_blocker(const struct deletion_plan *plan, json_t *facts)
{
    size_t i;
    json_t *id;
    json_array_foreach(json_object_get(facts, "unreleased"), i, id) {
        if (!json_get_flag(plan->goes, json_string_value(id)))
            return id;
    }
    return NULL;
}

json_t *patch_cleanup(json_t *spec, json_t *facts)
{
    struct deletion_plan plan = {json_object_get(facts, "stored"), json_object_get(spec, "deleted"),
                                 json_object(), json_array()};
    find_deletions(&plan);
    json_t *commits = find_commits(spec, facts);
    json_t *blocker = json_array_size(commits) ? find_blocker(&plan, facts) : NULL;
    if (blocker)
        json_array_clear(commits);
    json_decref(plan.goes);
    return json_pack("{so so sO*}", "delete", plan.order, "commit", commits, "blocker", blocker);
}
