/* The core with a table of kinds of its own, far longer than the real one. */
#include <assert.h>

#include "core/plan.h"
#include "core/spec/check_size.h"
#include "json_literal.h"
#include "link/wire/frame.h"

static_assert(CHECK_MESSAGE_BYTES_MAX < FRAME_BYTES_MAX, "the largest check must fit in a frame");

static const struct field no_fields[] = {{0}};
static const struct check_kind filler = {.name = "filler", .fields = no_fields};
static const struct check_kind latest = {.name = "latest", .fields = no_fields};

#define FOUR_TIMES(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
const struct check_kind *const check_kinds[] = {FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(&filler))),
                                                &latest, NULL};

static void the_last_kind_is_found_and_suggested(NO_STATE)
{
    struct error err;
    json_t *right = json_literal("{'kind': 'latest'}"), *wrong = json_literal("{'kind': 'latets'}");
    json_t *spec = check_spec_read(right, &err);
    assert_non_null(spec);
    assert_null(check_spec_read(wrong, &err));
    assert_contains(err.text, "did you mean \"latest\"");
    json_decref(spec);
    json_decref(right);
    json_decref(wrong);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_last_kind_is_found_and_suggested)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
