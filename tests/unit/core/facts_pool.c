#include "unit.h"

#include "core/fleet.h"
#include "core/spec/facts.h"

struct rig {
    struct tree_cache trees;
    struct facts_pool pool;
    struct usual_facts usual;
};

static void rig_init(struct rig *rig)
{
    *rig = (struct rig){.pool.trees = &rig->trees};
    tree_cache_init(&rig->trees);
}

static void rig_fini(struct rig *rig)
{
    assert_null(rig->pool.by_hash);
    assert_int_equal(rig->trees.count, 0);
    json_decref(rig->usual.value);
}

/* Takes over `value`, which may be NULL. */
static void set(struct rig *rig, struct facts *facts, json_t *value, uint64_t hash)
{
    facts_set(facts, &rig->pool, (struct new_facts){value, hash, hash, false}, &rig->usual);
    json_decref(value);
}

static struct facts share(struct rig *rig, const char *version, uint64_t hash)
{
    struct facts facts = {0};
    set(rig, &facts, json_pack("{ss}", "version", version), hash);
    return facts;
}

static void equal_facts_are_kept_once_and_until_the_last_release(NO_STATE)
{
    struct rig rig;
    rig_init(&rig);
    struct facts first = share(&rig, "1.0", 7), second = share(&rig, "1.0", 7);
    assert_ptr_equal(first.seen, second.seen);

    set(&rig, &first, NULL, 0);
    struct facts third = share(&rig, "1.0", 7);
    assert_ptr_equal(second.seen, third.seen);

    set(&rig, &second, NULL, 0);
    set(&rig, &third, NULL, 0);
    rig_fini(&rig);
}

static void other_facts_with_the_same_hash_stay_apart(NO_STATE)
{
    struct rig rig;
    rig_init(&rig);
    struct facts first = share(&rig, "1.0", 7), second = share(&rig, "2.0", 7);
    set(&rig, &first, NULL, 0);
    assert_string_equal(json_get_text(facts_value(&second), "version"), "2.0");

    set(&rig, &second, NULL, 0);
    rig_fini(&rig);
}

static void other_facts_with_the_same_hash_are_judged_apart(NO_STATE)
{
    struct error err;
    struct check_spec check;
    json_t *spec = json_pack("{ss ss}", "kind", "load", "version", "1.0");
    assert_int_equal(check_spec_decode(spec, &check, &err), 0);
    struct binding *binding = binding_new_shared(&check, NULL);
    struct rig rig;
    rig_init(&rig);
    struct facts right = share(&rig, "1.0", 7), wrong = share(&rig, "2.0", 7);

    struct verdict verdict;
    binding_judge(binding, &right, 0, &verdict);
    assert_int_equal(verdict.status, STATUS_IN_SYNC);
    binding_judge(binding, &wrong, 0, &verdict);
    assert_int_equal(verdict.status, STATUS_OUT_OF_SYNC);

    set(&rig, &right, NULL, 0);
    set(&rig, &wrong, NULL, 0);
    rig_fini(&rig);
    binding_unref(binding);
    check_spec_fini(&check);
    json_decref(spec);
}

/* With other keys, fewer and more of them, nulls and nested values. */
static json_t *varied_facts(size_t i)
{
    json_t *value =
        json_pack("{ss si s[if]}", "type", "file", "n", (int)i, "list", (int)i % 2, 0.1);
    if (i % 5 == 1)
        json_object_del(value, "type");
    if (i % 7 == 2)
        json_put(value, i % 2 ? "type" : "other", NULL);
    return value;
}

static void packed_facts_come_back_as_they_were(NO_STATE)
{
    static struct facts all[2000];
    struct rig rig;
    rig_init(&rig);
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        set(&rig, &all[i], varied_facts(i), i + 1);
    tree_cache_trim(&rig.trees);
    assert_true(rig.trees.count < ARRAY_LEN(all) / 2);

    for (size_t i = 0; i < ARRAY_LEN(all); i++) {
        json_t *value = varied_facts(i);
        assert_true(json_equal(facts_value(&all[i]), value));
        json_decref(value);
        set(&rig, &all[i], NULL, 0);
    }
    rig_fini(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_facts_are_kept_once_and_until_the_last_release),
        cmocka_unit_test(other_facts_with_the_same_hash_stay_apart),
        cmocka_unit_test(other_facts_with_the_same_hash_are_judged_apart),
        cmocka_unit_test(packed_facts_come_back_as_they_were),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
