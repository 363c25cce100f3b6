#include "checks/patch.h"
#include "unit.h"

static struct patch_edit edit;
static struct error err;
static json_t *ids;

static int set_up(NO_STATE)
{
    patch_edit_init(&edit, NULL);
    return 0;
}

static int tear_down(NO_STATE)
{
    patch_edit_fini(&edit);
    json_set_ref(&ids, NULL);
    return 0;
}

/* Each letter is an id. Good until the next call. */
static json_t *named(const char *letters)
{
    json_decref(ids);
    ids = json_array();
    for (; *letters; letters++)
        json_array_append_new(ids, json_stringn(letters, 1));
    return ids;
}

/* `more` is JSON with further keys. */
static int upload(const char *id, const char *requires, const char *more)
{
    json_t *item =
        json_pack("{ss ss sO}", "content", id, "payload", "muster", "requires", named(requires));
    json_object_update_new(item, json_loads(more, 0, NULL));
    int rc = patch_upload(&edit, id, item, &err);
    json_decref(item);
    return rc;
}

static const char *text_of(const char *id, const char *key)
{
    return json_get_text_or(json_object_get(edit.catalogue, id), key, "");
}

static bool is_among(void *letters, const char *id)
{
    return strstr(letters, id) != NULL;
}

static void refused(int rc, const char *why)
{
    assert_int_equal(rc, -1);
    assert_contains(err.text, why);
}

static void an_id_has_one_content(NO_STATE)
{
    assert_int_equal(upload("a", "", "{}"), 0);
    edit.changed = false;
    assert_int_equal(upload("a", "", "{}"), 0);
    assert_false(edit.changed);
    refused(upload("a", "", "{\"content\": \"other\"}"), "other content");
}

static void no_upload_closes_a_circle(NO_STATE)
{
    refused(upload("a", "a", "{}"), "circular");
    assert_int_equal(upload("a", "b", "{}"), 0);
    assert_int_equal(upload("b", "c", "{}"), 0);
    refused(upload("c", "a", "{}"), "circular");
    assert_int_equal(upload("d", "ab", "{}"), 0);
}

static void the_catalogue_is_bounded(NO_STATE)
{
    for (uint64_t i = 0; i < PATCHES_MAX; i++)
        assert_int_equal(upload(count_text(i).text, "", "{}"), 0);
    refused(upload("a", "", "{}"), "full");
}

static void requirements_come_first_and_leave_last(NO_STATE)
{
    upload("b", "a", "{}");
    refused(patch_apply(&edit, named("b"), NULL, &err), "missing");
    upload("a", "", "{}");
    refused(patch_apply(&edit, named("b"), NULL, &err), "apply that first");
    refused(patch_apply(&edit, named("ax"), NULL, &err), "no patch \"x\"");
    assert_string_equal(text_of("a", "state"), "Available");
    assert_int_equal(patch_apply(&edit, named("ba"), NULL, &err), 0);
    refused(patch_remove(&edit, named("a"), false, &err), "required by b");
    assert_int_equal(patch_remove(&edit, named("ab"), false, &err), 0);
    assert_string_equal(text_of("b", "state"), "Available");
}

static void a_payload_must_be_of_use(NO_STATE)
{
    upload("a", "", "{\"payload\": \"none\"}");
    upload("b", "", "{\"payload\": \"ostree\"}");
    upload("c", "b", "{}");
    refused(patch_apply(&edit, named("a"), NULL, &err), "no payload");
    refused(patch_apply(&edit, named("cb"), NULL, &err), "another kind of subcloud");
}

static void a_patch_stored_without_its_payload_is_read_again(NO_STATE)
{
    upload("a", "", "{\"payload\": \"none\"}");
    upload("b", "a", "{\"payload\": \"ostree\"}");
    refused(patch_apply(&edit, named("a"), NULL, &err), "upload it again");
    refused(patch_apply(&edit, named("b"), NULL, &err), "requires a, which has no payload");
    refused(upload("a", "", "{\"payload\": \"usm\", \"content\": \"other\"}"), "other content");
    assert_int_equal(upload("a", "", "{\"payload\": \"usm\"}"), 0);
    assert_int_equal(patch_apply(&edit, named("ab"), NULL, &err), 0);
    assert_int_equal(upload("a", "", "{\"payload\": \"usm\"}"), 0);
    assert_string_equal(text_of("a", "state"), "Applied");
}

static void a_selector_cannot_take_off_what_is_unremovable(NO_STATE)
{
    upload("a", "", "{\"unremovable\": true}");
    assert_int_equal(patch_apply(&edit, named("a"), "eu", &err), 0);
    assert_string_equal(text_of("a", "select"), "eu");
    refused(patch_apply(&edit, named("a"), "us", &err), "unremovable");
    assert_int_equal(patch_apply(&edit, named("a"), NULL, &err), 0);
    assert_string_equal(text_of("a", "select"), "");
    refused(patch_remove(&edit, named("a"), false, &err), "unremovable");
    assert_int_equal(patch_remove(&edit, named("a"), true, &err), 0);
}

static void commit_takes_in_requirements_and_is_final(NO_STATE)
{
    upload("a", "", "{}");
    upload("b", "a", "{}");
    upload("c", "", "{\"status\": \"DEV\"}");
    refused(patch_commit(&edit, named("a"), is_among, (char[]){""}, &err), "not applied");
    patch_apply(&edit, named("abc"), NULL, &err);
    refused(patch_commit(&edit, named("c"), is_among, (char[]){""}, &err), "status DEV");
    refused(patch_commit(&edit, named("b"), is_among, (char[]){"a"}, &err),
            "a is not yet on every host");
    assert_int_equal(patch_commit(&edit, named("b"), is_among, (char[]){""}, &err), 0);
    assert_string_equal(text_of("a", "state"), "Committed");
    refused(patch_remove(&edit, named("b"), true, &err), "committed");
    refused(patch_delete(&edit, named("b"), is_among, (char[]){""}, &err), "committed");
}

static void delete_waits_for_hosts_only_if_it_was_ever_applied(NO_STATE)
{
    upload("a", "", "{}");
    upload("b", "", "{}");
    patch_apply(&edit, named("b"), NULL, &err);
    refused(patch_delete(&edit, named("b"), is_among, (char[]){""}, &err), "is applied");
    patch_remove(&edit, named("b"), false, &err);
    refused(patch_delete(&edit, named("b"), is_among, (char[]){"ab"}, &err),
            "still be on some hosts");
    assert_int_equal(patch_delete(&edit, named("aab"), is_among, (char[]){"a"}, &err), 0);
    assert_int_equal(json_object_size(edit.catalogue), 0);
}

static void an_edit_leaves_its_original_alone_and_notes_each_id(NO_STATE)
{
    upload("a", "", "{}");
    upload("b", "", "{}");
    patch_apply(&edit, named("a"), NULL, &err);
    uint64_t before = json_hash(edit.catalogue);
    struct patch_edit next;
    patch_edit_init(&next, edit.catalogue);
    assert_int_equal(patch_apply(&next, named("ab"), NULL, &err), 0);
    assert_int_equal(json_hash(edit.catalogue), before);
    assert_string_equal(json_string_value(json_array_get(next.notes, 0)), "a is already applied");
    assert_string_equal(json_string_value(json_array_get(next.notes, 1)), "b is now applied");
    patch_edit_fini(&next);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_id_has_one_content),
        TEST(no_upload_closes_a_circle),
        TEST(the_catalogue_is_bounded),
        TEST(requirements_come_first_and_leave_last),
        TEST(a_payload_must_be_of_use),
        TEST(a_patch_stored_without_its_payload_is_read_again),
        TEST(a_selector_cannot_take_off_what_is_unremovable),
        TEST(commit_takes_in_requirements_and_is_final),
        TEST(delete_waits_for_hosts_only_if_it_was_ever_applied),
        TEST(an_edit_leaves_its_original_alone_and_notes_each_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
