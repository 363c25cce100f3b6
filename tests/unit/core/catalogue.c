#include "core/fleet.h"

#include "unit.h"

static json_t *delete_one(json_t *deleted, int id, int64_t wall_ms)
{
    json_t *name = json_sprintf("P%d", id);
    json_t *before = json_pack("{s{}}", json_string_value(name));
    json_t *next = catalogue_note_deletions(deleted, before, NULL, wall_ms);
    json_decref(json_pack("[ooo?]", name, before, deleted));
    return next;
}

static void the_oldest_deletion_is_forgotten_first(void **state)
{
    (void)state;
    json_t *deleted = NULL;
    for (int id = 0; id <= CATALOGUE_DELETED_MAX; id++)
        deleted = delete_one(deleted, id, id == 7 ? 1 : 100 + id);
    assert_int_equal(json_object_size(deleted), CATALOGUE_DELETED_MAX);
    assert_null(json_object_get(deleted, "P7"));
    assert_non_null(json_object_get(deleted, "P0"));
    json_decref(deleted);
}

static void an_item_that_returns_is_no_longer_deleted(void **state)
{
    (void)state;
    json_t *deleted = delete_one(delete_one(NULL, 1, 1), 2, 2), *after = json_pack("{s{}}", "P1");
    json_t *next = catalogue_note_deletions(deleted, NULL, after, 3);
    assert_true(!json_object_get(next, "P1") && json_object_get(next, "P2"));
    json_decref(json_pack("[ooo]", deleted, after, next));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_oldest_deletion_is_forgotten_first),
        cmocka_unit_test(an_item_that_returns_is_no_longer_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
