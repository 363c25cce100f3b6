#include "base/index.h"
#include "base/mem.h"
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
    assert_ptr_equal(index.items[index_after(&index, "lisbon")], &names[0]);
    assert_int_equal(index_after(&index, "zagreb"), index.count);
    index_fini(&index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_index_keeps_names_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
