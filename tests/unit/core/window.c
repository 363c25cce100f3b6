#include "core/spec/window.h"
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

#define CHANGE_MS (20000 * DAY_MS + HOUR_MS) /* A Friday. */

struct changing_clock {
    struct local_clock clock;
    int64_t before_ms, after_ms;
};

static int64_t changing_offset_ms(const struct local_clock *clock, int64_t wall_ms)
{
    const struct changing_clock *own = CONTAINER_OF(clock, const struct changing_clock, clock);
    return wall_ms < CHANGE_MS ? own->before_ms : own->after_ms;
}

static const struct changing_clock spring = {{changing_offset_ms}, HOUR_MS, 2 * HOUR_MS};
static const struct changing_clock autumn = {{changing_offset_ms}, 2 * HOUR_MS, HOUR_MS};

/* Goes back through the weeks around the change, noting when the window was last seen open. */
static void expect_true_forecasts(json_t *window, const struct local_clock *clock)
{
    int64_t open_ms = NEVER;
    for (int64_t at_ms = CHANGE_MS + 16 * DAY_MS; at_ms > CHANGE_MS - 9 * DAY_MS;
         at_ms -= 30 * MINUTE_MS) {
        if (window_wait_ms(window, at_ms + clock->offset_ms(clock, at_ms)) == 0)
            open_ms = at_ms;
        if (open_ms != NEVER)
            assert_int_equal(window_forecast(window, clock, at_ms).wait_ms, open_ms - at_ms);
    }
}

static void a_forecast_holds_across_a_change_of_the_clocks(NO_STATE)
{
    static const char *const times[] = {"01:30", "02:00", "02:30", "03:00", "03:30"};
    for (size_t from = 0; from < ARRAY_LEN(times); from++) {
        for (size_t to = 0; to < ARRAY_LEN(times); to++) {
            if (from == to)
                continue;
            json_t *window = json_pack("{ss ss}", "from", times[from], "to", times[to]);
            expect_true_forecasts(window, &spring.clock);
            expect_true_forecasts(window, &autumn.clock);
            json_put(window, "days", json_pack("[s]", "fri"));
            expect_true_forecasts(window, &spring.clock);
            expect_true_forecasts(window, &autumn.clock);
            json_decref(window);
        }
    }
}

static int64_t skipped_ms(const char *text, const struct changing_clock *zone, int64_t wall_ms)
{
    json_t *window = json_literal(text);
    int64_t local_ms = window_forecast(window, &zone->clock, wall_ms).skipped_local_ms;
    json_decref(window);
    return local_ms;
}

static void one_in_the_lost_hour_is_told_of_between_the_openings_around_it(NO_STATE)
{
    const char *window = "{'days': ['fri'], 'from': '02:00', 'to': '03:00'}";
    assert_int_equal(skipped_ms(window, &spring, CHANGE_MS - 8 * DAY_MS), 0);
    assert_int_equal(skipped_ms(window, &spring, CHANGE_MS - 6 * DAY_MS), CHANGE_MS + HOUR_MS);
    assert_int_equal(skipped_ms(window, &spring, CHANGE_MS + 6 * DAY_MS), CHANGE_MS + HOUR_MS);
    assert_int_equal(skipped_ms(window, &spring, CHANGE_MS + 7 * DAY_MS), 0);
    assert_int_equal(skipped_ms(window, &autumn, CHANGE_MS + DAY_MS), 0);
    assert_int_equal(skipped_ms("{'from': '02:00', 'to': '03:01'}", &spring, CHANGE_MS - 1), 0);
    assert_int_equal(skipped_ms("{'from': '01:59', 'to': '02:30'}", &spring, CHANGE_MS), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_holds_its_start_but_not_its_end),
        cmocka_unit_test(past_midnight_it_belongs_to_the_day_that_it_opened),
        cmocka_unit_test(omitted_keys_mean_every_day_and_all_day),
        cmocka_unit_test(one_that_opens_as_clocks_go_forward_is_noticed_at_once),
        cmocka_unit_test(a_forecast_holds_across_a_change_of_the_clocks),
        cmocka_unit_test(one_in_the_lost_hour_is_told_of_between_the_openings_around_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
