#include "core/draft/enforced_sets.h"

#include "core/draft/check_order.h"

static bool belong_together(const struct fleet *fleet, const struct check *a, const struct check *b)
{
    return text_equal(a->spec.enforce, b->spec.enforce) &&
           (check_follows(fleet, a, b) || check_follows(fleet, b, a));
}

/* Add to `set` the check, and all that belongs with it however indirectly. */
static void gather(const struct fleet *fleet, const struct check *check, json_t *set, json_t *taken)
{
    json_put_flag(taken, check->name, true);
    json_array_append_new(set, json_string(check->name));
    INDEX_FOREACH(const struct check, other, &fleet->checks) {
        if (other->spec.enforce && !json_object_get(taken, other->name) &&
            belong_together(fleet, check, other))
            gather(fleet, other, set, taken);
    }
}

json_t *enforced_sets(const struct fleet *fleet)
{
    json_t *sets = json_array(), *taken = json_object();
    INDEX_FOREACH(const struct check, check, &fleet->checks) {
        if (!check->spec.enforce || json_object_get(taken, check->name))
            continue;
        json_t *set = json_array();
        gather(fleet, check, set, taken);
        json_array_append_new(sets,
                              json_pack("{so ss}", "checks", set, "policy", check->spec.enforce));
    }
    json_decref(taken);
    return sets;
}
