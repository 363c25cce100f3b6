#include <stdlib.h>

#include "base/index.h"
#include "base/mem.h"
#include "base/rng.h"
#include "unit.h"

static void an_index_keeps_names_in_order(NO_STATE)
{
    const char *names[] = {"oslo", "berlin", "zagreb", "lisbon"};
    struct index index = {0};
    assert_null(index_find(&index, "oslo"));
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        index_add(&index, &names[i]);
    assert_ptr_equal(index_find(&index, "lisbon"), &names[3]);
    assert_ptr_equal(index_last(&index), &names[2]);
    assert_string_equal(index_guess(&index, "berlni"), "berlin");

    /* A page's cursor still works when its object has gone. */
    assert_int_equal(index_after(&index, "lisbon"), 2);
    index_remove(&index, &names[3]);
    assert_null(index_find(&index, "lisbon"));
    assert_ptr_equal(index_at(&index, index_after(&index, "lisbon")), &names[0]);
    assert_int_equal(index_after(&index, "zagreb"), index.count);
    index_fini(&index);
}

#define NAMES ((size_t)1500) /* Several blocks. */

static void expect_members(const struct index *index, char **names, const bool *held)
{
    size_t next = 0;
    INDEX_FOREACH(void, name, index) {
        while (next < NAMES && !held[next])
            next++;
        assert_ptr_equal(name, &names[next++]);
    }
    for (; next < NAMES; next++)
        assert_false(held[next]);
}

static void any_order_of_changes_keeps_a_large_index_sorted(NO_STATE)
{
    char *names[NAMES];
    bool held[NAMES] = {0};
    struct index index = {0};
    struct rng rng = {1};
    for (size_t i = 0; i < NAMES; i++)
        names[i] = xasprintf("%04zu", i);
    /* It fills and drains twice, so that blocks that have turned are used again. */
    for (size_t step = 0; step < 12 * NAMES; step++) {
        size_t i = (size_t)rng_between(&rng, 0, NAMES - 1);
        bool wanted = (step / (3 * NAMES) % 2 == 0) == (rng_between(&rng, 0, 19) > 0);
        assert_ptr_equal(index_find(&index, names[i]), held[i] ? &names[i] : NULL);
        if (wanted && !held[i])
            index_add(&index, &names[i]);
        else if (held[i] && !wanted)
            index_remove(&index, &names[i]);
        held[i] = wanted;
        if (step % 50 == 0)
            expect_members(&index, names, held);
    }
    index_fini(&index);
    for (size_t i = 0; i < NAMES; i++)
        free(names[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_index_keeps_names_in_order),
        cmocka_unit_test(any_order_of_changes_keeps_a_large_index_sorted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
