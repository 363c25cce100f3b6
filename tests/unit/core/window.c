#include "core/window.h"
#include "base/duration.h"
#include "json_literal.h"

#define SATURDAY_MS (2 * DAY_MS) /* The first of 1970. */

static int64_t wait_ms(const char *text, int64_t local_ms)
{
    struct error err;
    json_t *written = json_literal(text), *window = schema_read(written, window_fields, NULL, &err);
    assert_non_null(window);
    int64_t ms = window_wait_ms(window, local_ms);
    json_decref(window);
    json_decref(written);
    return ms;
}

static void a_window_holds_its_start_but_not_its_end(NO_STATE)
{
    const char *window = "{'days': ['Saturday'], 'from': '1:00', 'to': '05:00'}";
    assert_int_equal(wait_ms(window, SATURDAY_MS), HOUR_MS);
    assert_int_equal(wait_ms(window, SATURDAY_MS + HOUR_MS), 0);
    assert_int_equal(wait_ms(window, SATURDAY_MS + 5 * HOUR_MS - 1), 0);
    assert_int_equal(wait_ms(window, SATURDAY_MS + 5 * HOUR_MS), 7 * DAY_MS - 4 * HOUR_MS);
}

static void past_midnight_it_belongs_to_the_day_that_it_opened(NO_STATE)
{
    const char *window = "{'days': ['sat'], 'from': '22:00', 'to': '02:00'}";
    assert_int_equal(wait_ms(window, SATURDAY_MS + HOUR_MS), 21 * HOUR_MS);
    assert_int_equal(wait_ms(window, SATURDAY_MS + DAY_MS + HOUR_MS), 0);
}

static void omitted_keys_mean_every_day_and_all_day(NO_STATE)
{
    assert_int_equal(wait_ms("{'days': ['sun']}", SATURDAY_MS), DAY_MS);
    assert_int_equal(wait_ms("{'to': '06:00'}", SATURDAY_MS + 7 * HOUR_MS), 17 * HOUR_MS);
}

static void one_that_opens_as_clocks_go_forward_is_noticed_at_once(NO_STATE)
{
    const int64_t change_ms = SATURDAY_MS + 2 * HOUR_MS;
    int64_t wall_ms = SATURDAY_MS + 7 * MINUTE_MS;
    for (int64_t left_ms;
         (left_ms = wait_ms("{'from': '03:00'}", wall_ms + (wall_ms >= change_ms) * HOUR_MS));)
        wall_ms += window_recheck_ms(left_ms, wall_ms);
    assert_int_equal(wall_ms, change_ms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_holds_its_start_but_not_its_end),
        cmocka_unit_test(past_midnight_it_belongs_to_the_day_that_it_opened),
        cmocka_unit_test(omitted_keys_mean_every_day_and_all_day),
        cmocka_unit_test(one_that_opens_as_clocks_go_forward_is_noticed_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
