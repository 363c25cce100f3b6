#include "unit.h"

#include "core/fleet.h"
#include "core/spec/facts.h"

static json_t *share(struct facts_pool *pool, const char *version, uint64_t hash)
{
    json_t *reported = json_pack("{ss}", "version", version);
    json_t *shared = facts_pool_share(pool, reported, hash);
    json_decref(reported);
    return shared;
}

static void equal_facts_are_kept_once_and_until_the_last_release(NO_STATE)
{
    struct facts_pool pool = {0};
    json_t *first = share(&pool, "1.0", 7), *second = share(&pool, "1.0", 7);
    assert_ptr_equal(first, second);

    facts_pool_release(&pool, first, 7);
    json_t *third = share(&pool, "1.0", 7);
    assert_ptr_equal(second, third);

    facts_pool_release(&pool, second, 7);
    facts_pool_release(&pool, third, 7);
    assert_null(pool.by_hash);
}

static void other_facts_with_the_same_hash_stay_apart(NO_STATE)
{
    struct facts_pool pool = {0};
    json_t *first = share(&pool, "1.0", 7), *second = share(&pool, "2.0", 7);
    facts_pool_release(&pool, first, 7);
    assert_string_equal(json_get_text(second, "version"), "2.0");

    facts_pool_release(&pool, second, 7);
    assert_null(pool.by_hash);
}

static void other_facts_with_the_same_hash_are_judged_apart(NO_STATE)
{
    struct error err;
    struct check_spec check;
    json_t *spec = json_pack("{ss ss}", "kind", "load", "version", "1.0");
    assert_int_equal(check_spec_decode(spec, &check, &err), 0);
    struct binding *binding = binding_new_shared(&check, NULL);
    struct facts_pool pool = {0};
    const struct facts right = {.value = share(&pool, "1.0", 7), .hash = 7};
    const struct facts wrong = {.value = share(&pool, "2.0", 7), .hash = 7};

    struct verdict verdict;
    binding_judge(binding, &right, 0, &verdict);
    assert_int_equal(verdict.status, STATUS_IN_SYNC);
    binding_judge(binding, &wrong, 0, &verdict);
    assert_int_equal(verdict.status, STATUS_OUT_OF_SYNC);

    facts_pool_release(&pool, right.value, 7);
    facts_pool_release(&pool, wrong.value, 7);
    binding_unref(binding);
    check_spec_fini(&check);
    json_decref(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_facts_are_kept_once_and_until_the_last_release),
        cmocka_unit_test(other_facts_with_the_same_hash_stay_apart),
        cmocka_unit_test(other_facts_with_the_same_hash_are_judged_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
