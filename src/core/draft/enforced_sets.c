#include "core/draft/enforced_sets.h"

#include "core/draft/check_order.h"

static bool belong_together(const struct fleet *fleet, const struct check *a, const struct check *b)
{
    return text_equal(a->spec.enforce, b->spec.enforce) &&
           (check_follows(fleet, a, b) || check_follows(fleet, b, a));
}

struct gathering {
    const struct fleet *fleet;
    struct index followers; /* The checks that may follow another. */
    json_t *taken;
};

/* Add to `set` the check, and all that belongs with it however indirectly. */
static void gather(struct gathering *gathering, const struct check *check, json_t *set)
{
    const struct fleet *fleet = gathering->fleet;
    json_put_flag(gathering->taken, check->name, true);
    json_array_append_new(set, json_string(check->name));
    const struct index *others = check_may_follow(check) ? &fleet->checks : &gathering->followers;
    INDEX_FOREACH(const struct check, other, others) {
        if (other->spec.enforce && !json_object_get(gathering->taken, other->name) &&
            belong_together(fleet, check, other))
            gather(gathering, other, set);
    }
}

json_t *enforced_sets(const struct fleet *fleet)
{
    struct gathering gathering = {.fleet = fleet, .taken = json_object()};
    INDEX_FOREACH(struct check, check, &fleet->checks) {
        if (check->spec.enforce && check_may_follow(check))
            index_add(&gathering.followers, check);
    }
    json_t *sets = json_array();
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        if (!check->spec.enforce || json_object_get(gathering.taken, check->name))
            continue;
        json_t *set = json_array();
        gather(&gathering, check, set);
        json_array_append_new(sets,
                              json_pack("{so ss}", "checks", set, "policy", check->spec.enforce));
    }
    json_decref(gathering.taken);
    index_fini(&gathering.followers);
    return sets;
}
